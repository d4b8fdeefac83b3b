"""Dependency trees as lists of heads. Heads count from 0, and -1 marks a root."""

from collections.abc import Sequence

from aspectgraph.errors import InputError

REVERSED = "r#"
JOIN = "join"  # The relation that links the roots of a text's sentences.


def reverse(relation: str) -> str:
    """The name of an edge's type when it is walked the other way."""
    return relation.removeprefix(REVERSED) if relation.startswith(REVERSED) else REVERSED + relation


def check_heads(heads: Sequence[int]) -> None:
    """Raise unless `heads` describes a forest."""
    count = len(heads)
    for word, head in enumerate(heads):
        if not -1 <= head < count:
            raise InputError(
                f"Word {word} has head {head}, but the parse has {count} words. "
                "Count heads from 0, and give a root the head -1."
            )
    reached_from = [-1] * count
    for start in range(count):
        word = start
        while word != -1 and reached_from[word] == -1:
            reached_from[word] = start
            word = heads[word]
        if word != -1 and reached_from[word] == start:
            raise InputError(
                f"The parse has a cycle through word {word}, so it is not a tree. "
                "Count heads from 0, and give a root the head -1."
            )


def heads_within(heads: Sequence[int], first: int) -> list[int]:
    """The heads of a range of words that starts at `first`, counted from there. A head outside it becomes -1."""
    last = first + len(heads)
    return [head - first if first <= head < last else -1 for head in heads]


def join_roots(heads: Sequence[int], relations: Sequence[str]) -> tuple[list[int], list[str]]:
    """Make a forest one tree. Each root hangs from the one before, so neighbouring sentences stay close."""
    heads, relations = list(heads), list(relations)
    if heads.count(-1) > 1:
        roots = [word for word, head in enumerate(heads) if head == -1]
        for before, root in zip(roots, roots[1:], strict=False):
            heads[root], relations[root] = before, JOIN
    return heads, relations


def reroot(heads: Sequence[int], relations: Sequence[str], root: int) -> tuple[list[int], list[str]]:
    """Return the heads and relations of the same tree, hung from the word `root`.

    Edges between the old root and the new one turn round and get the prefix ``r#``. Several roots
    are first joined by edges of the type ``join``.

    >>> reroot([1, 2, -1], ["det", "nsubj", "root"], root=1)
    ([1, -1, 1], ['det', 'root', 'r#nsubj'])
    """
    if len(heads) != len(relations):
        raise InputError(f"There are {len(heads)} heads but {len(relations)} relations. Give one per word.")
    if not 0 <= root < len(heads):
        raise InputError(f"The root {root} is not one of the {len(heads)} words. Count words from 0.")
    check_heads(heads)
    heads, relations = join_roots(heads, relations)

    import torch  # Here, since reading and parsing texts loads no torch.

    from aspectgraph.graphs.spanning import reroot_forest

    hung, children = reroot_forest(torch.tensor(heads), torch.arange(len(heads)) == root)
    names = [
        relations[word] if child == word else reverse(relations[child]) for word, child in enumerate(children.tolist())
    ]
    names[root] = relations[heads.index(-1)]
    return hung.tolist(), names

"""Files that bring their own parses: RepWalk's and DualGCN's JSON, and CoNLL-U."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, Parse, check_span
from aspectgraph.tables.records import json_lines
from aspectgraph.tables.source import Source, whole_number


def _strings(record: dict[str, Any], key: str) -> list[str]:
    values = record.get(key)
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"Its {key!r} is not a list of strings. Give one per word.")
    return values


def _over_words(parse: Parse, first: int, last: int, label: Any) -> Aspect:
    label = None if label is None else str(label)
    if first == last:
        return Aspect(None, label)
    if not 0 <= first < last <= len(parse):
        raise InputError(f"The words {first} to {last} lie outside the {len(parse)} of the text. Count from 0.")
    return Aspect(check_span(parse.text, (parse.starts[first], parse.ends[last - 1])), label)


def _example(record: Any) -> Example:
    if isinstance(record, InputError):
        raise record
    if not isinstance(record, dict) or not isinstance(record.get("head"), list):
        raise InputError("It is not an object with token, head and deprel lists. Correct it.")
    heads = [whole_number(head, "head") - 1 for head in record["head"]]
    tags = _strings(record, "pos") if "pos" in record else None
    parse = Parse(_strings(record, "token"), heads, _strings(record, "deprel"), tags)
    entries = record.get("aspects") or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError("Its aspects are not a list of objects with from, to and polarity. Correct them.")
    aspects = []
    for entry in entries:
        first, last = whole_number(entry.get("from"), "from word"), whole_number(entry.get("to"), "to word")
        aspects.append(_over_words(parse, first, last, entry.get("polarity")))
    return Example(parse.text, tuple(aspects), parse)


def read_parsed_json(source: Source) -> Iterator[Example]:
    """Heads count from 1 there, and offsets count words."""
    if not source.head().lstrip().startswith("["):
        return source.each(json_lines(source), _example)
    return source.each(((f"record {number}", record) for number, record in enumerate(source.json, 1)), _example)


def _without_leading_punctuation(aspect: Aspect, parse: Parse) -> Aspect:
    if aspect.span is None:
        return aspect
    first, last = parse.cover(aspect.span)
    for word in range(first, last):
        opens_own_quote = parse.words[word] == "``" and "''" in parse.words[word:last]
        if opens_own_quote or any(map(str.isalnum, parse.words[word])):
            return replace(aspect, span=(parse.starts[word], aspect.span[1]))
    return aspect


def realigned(example: Example) -> Example:
    """With each aspect starting at its first word, or at a quotation mark that it also closes."""
    assert example.parse is not None
    return replace(example, aspects=tuple(_without_leading_punctuation(a, example.parse) for a in example.aspects))


def _sentence(block: str) -> Example | None:
    import conllu
    from conllu.exceptions import ParseException

    try:
        sentence = conllu.parse_token_and_metadata(block)
    except (ParseException, ValueError) as error:
        raise InputError(f"It is not valid CoNLL-U ({error}). Correct it.") from error
    # Multiword tokens and empty nodes have ids such as 1-2 and 3.1, and no place in the tree.
    tokens = [token for token in sentence if isinstance(token["id"], int)]
    if not tokens:
        return None
    if any(token.get("head") is None or token.get("deprel") is None for token in tokens):
        raise InputError("A word has no HEAD or DEPREL. Fill both, or give the raw text.")
    fields = (
        [token["form"] for token in tokens],
        [token["head"] - 1 for token in tokens],
        [token["deprel"] for token in tokens],
        [token["xpos"] or token["upos"] for token in tokens],
    )
    try:
        parse = Parse(*fields, text=sentence.metadata.get("text"))
    except InputError:
        parse = Parse(*fields)  # The words of a contraction, as in "del" = "de el", are not in the text.
    found: list[list[Any]] = []
    for word, token in enumerate(tokens):
        kind, _, label = ((token.get("misc") or {}).get("Aspect") or "O").partition("-")
        if kind == "I" and found and found[-1][1] == word:
            found[-1][1] = word + 1
        elif kind in ("B", "I"):
            found.append([word, word + 1, label or None])
        elif kind != "O":
            raise InputError(f"Word {word + 1} has Aspect={kind}. Write Aspect=B-label, or Aspect=I-label.")
    return Example(parse.text, tuple(_over_words(parse, *entry) for entry in found), parse)


def read_conllu(source: Source) -> Iterator[Example]:
    return filter(None, source.each(source.paragraphs(), _sentence))

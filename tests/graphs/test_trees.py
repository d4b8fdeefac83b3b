import pytest
from forests import forests
from hypothesis import given, strategies

from aspectgraph.errors import InputError
from aspectgraph.graphs import reroot
from aspectgraph.graphs.trees import join_roots


def test_reroot_turns_the_path_and_can_turn_it_back():
    turned = reroot([1, 2, -1], ["det", "nsubj", "root"], root=1)
    assert turned == ([1, -1, 1], ["det", "root", "r#nsubj"])
    assert reroot(*turned, root=2) == ([1, 2, -1], ["det", "nsubj", "root"])


@pytest.mark.parametrize(
    ("heads", "root", "message"),
    [([1, 0, -1], 0, "cycle"), ([0], 0, "cycle"), ([5, -1], 0, "head 5"), ([-1, 0], 2, "root 2"), ([-2], 0, "head -2")],
)
def test_reroot_refuses_what_is_no_tree(heads, root, message):
    with pytest.raises(InputError, match=message):
        reroot(heads, ["x"] * len(heads), root)


@given(forests(), strategies.data())
def test_reroot_turns_exactly_the_path_to_the_old_root(heads, data):
    root, names = data.draw(strategies.integers(0, len(heads) - 1)), [f"rel{i}" for i in range(len(heads))]
    old_heads, old_names = join_roots(heads, names)
    new_heads, new_names, word = list(old_heads), list(old_names), root
    new_heads[root], new_names[root] = -1, old_names[old_heads.index(-1)]
    while (above := old_heads[word]) >= 0:
        new_heads[above], new_names[above], word = word, "r#" + old_names[word], above
    assert reroot(heads, names, root) == (new_heads, new_names)

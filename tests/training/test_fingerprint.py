import sys
from types import ModuleType

import pytest
import torch

from aspectgraph.training.fingerprint import described

SOURCE = """
import torch
from torch_geometric.nn import MessagePassing
from torch_geometric.transforms import BaseTransform
from argparse import Namespace
SCALE, calls, args, SHIFT = 2, [], Namespace(bias=7), torch.tensor([8])
def helper(x):
    calls.append(1)
    return x * SCALE + args.bias + SHIFT
class Conv(MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)
    def message(self, x_j):
        return helper(x_j).relu()
class Net(torch.nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.conv = Conv()
class Drop(BaseTransform):
    def __init__(self, p):
        self.p = p
    def forward(self, data):
        return data
"""


@pytest.fixture
def written(monkeypatch, tmp_path):
    def run(source):
        monkeypatch.setitem(sys.modules, "users_file", module := ModuleType("users_file"))
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.py").write_text(source)
        exec(compile(source, path, "exec"), vars(module))
        return module

    return run


@pytest.mark.parametrize(
    ("old", "new"), [("relu", "tanh"), ("= 2,", "= 3,"), ("x * S", "x + S"), ("=4", "=5"), ("7", "6"), ("8", "9")]
)
def test_an_edit_to_any_code_that_the_class_reaches_shows(written, old, new):
    assert described(written(SOURCE).Net) != described(written(SOURCE.replace(old, new)).Net)


def test_comments_other_code_and_use_do_not(written):
    before, module = described(written(SOURCE).Net), written(f"# A note.\nother = 1\n{SOURCE}")
    module.Net().conv(torch.ones(2, 1), torch.tensor([[0], [1]]))
    assert described(module.Net) == before


def test_code_that_has_no_source_is_never_taken_for_an_earlier_runs():
    typed = eval("lambda graph: graph", {"__name__": "__main__"})
    assert described(typed) != described(typed)


def test_a_transforms_arguments_show(written):
    drop = written(SOURCE).Drop
    assert described(drop(0.1)) == described(drop(0.1)) != described(drop(0.2))

import pytest
import torch
from runs import Bag
from torch.testing import assert_close

from aspectgraph.errors import ModelError
from aspectgraph.graphs import Vocabulary
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.models import RepWalk
from aspectgraph.pipeline.folder import load_pipeline, save_pipeline
from aspectgraph.pipeline.pipeline import Pipeline

VOCABULARY = Vocabulary(["tea"])


def test_a_module_from_another_loop_is_saved_with_the_arguments_that_it_keeps(tmp_path, caplog):
    module = Bag(VOCABULARY, width=7)
    module.vocabulary, module.width = VOCABULARY, 7
    save_pipeline(Pipeline.of_module(module, Parser()), tmp_path / "m")
    assert_close(load_pipeline(tmp_path / "m").module.state_dict(), module.state_dict())
    assert not caplog.text


def test_an_argument_that_it_does_not_keep_is_pointed_out_and_a_function_rebuilds_it(tmp_path, caplog):
    module = Bag(VOCABULARY, width=7)
    module.vocabulary = VOCABULARY
    save_pipeline(Pipeline.of_module(module, Parser()), tmp_path / "m")
    assert "'width'" in caplog.text
    with pytest.raises(ModelError, match=r"the class given: model.norm.bias is \[7\]"):
        load_pipeline(tmp_path / "m", Bag)
    assert_close(load_pipeline(tmp_path / "m", lambda ids: Bag(ids, 7)).module.state_dict(), module.state_dict())


@pytest.mark.slow
def test_a_compiled_module_is_saved_as_itself():
    module = RepWalk(VOCABULARY, vectors=None, gru_size=2)
    assert Pipeline.of_module(torch.compile(module), Parser()).module is module

"""Training on a GPU. The examples bring their parses, so most of this needs no spaCy."""

import pytest
import torch
from forests import FOOD, SMALL
from torch.testing import assert_close

import aspectgraph
from aspectgraph.graphs import Aspect, Example
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.models import SAGCN, RepWalk
from aspectgraph.models.registry import ARCHITECTURES
from aspectgraph.training.data import TrainingData
from aspectgraph.training.run import Run
from aspectgraph.training.settings import TrainConfig

EXAMPLES = [Example(FOOD.text, (Aspect((4, 8), "positive"), Aspect((25, 34), "negative")), FOOD)] * 8
COMPILED = pytest.param(
    {"compile": True}, marks=[pytest.mark.slow, pytest.mark.skipif(not torch.version.cuda, reason="needs a real GPU")]
)
pytestmark = pytest.mark.cuda


@pytest.fixture
def trained_on_gpu(tmp_path, monkeypatch):
    """Trains on the GPU, and opens the saved model on the CPU."""
    monkeypatch.setattr(Parser, "meta", {"version": "0", "lang": "en"})

    def train(kind, settings, **training):
        config = TrainConfig(**{"epochs": 1, "batch_size": 8} | training)
        run = Run(kind, settings, config, TrainingData(EXAMPLES, EXAMPLES[:1], {}), Parser())
        run.train_and_save(tmp_path / "model", torch.device("cuda"), resume=False, overwrite=False)
        return aspectgraph.load(tmp_path / "model", device="cpu").pipeline

    return train


@pytest.mark.parametrize("fixed_shapes", [True, False])
@pytest.mark.parametrize("on_bert", [False, True])
@pytest.mark.parametrize("kind", ARCHITECTURES.values())
def test_every_architecture_trains(kind, on_bert, fixed_shapes, trained_on_gpu, tiny_bert, caplog):
    recurrent = SMALL | {"encoder": "lstm" if kind.config_class.encoder == "lstm" else "gru"}
    pipeline = trained_on_gpu(kind, {"encoder": tiny_bert} if on_bert else recurrent, fixed_shapes=fixed_shapes)
    assert pipeline.training["validation"]["val_loss"] > 0
    assert "step by step" not in caplog.text
    assert ("without fixed shapes" in caplog.text) == (fixed_shapes and kind not in (RepWalk, SAGCN))


@pytest.mark.parametrize("mode", [{}, {"fixed_shapes": False}, {"deterministic": True}, COMPILED], ids=str)
def test_repwalk_learns(mode, trained_on_gpu, caplog):
    settings = SMALL | {"gru_size": 16, "word_size": 16, "embedding_dropout": 0.0}
    assert trained_on_gpu(RepWalk, settings, epochs=8, lr=0.03, **mode).training["validation"]["val_accuracy"] == 1
    assert "Training goes on" not in caplog.text


def test_the_aspect_tagger_trains(trained_on_gpu):
    assert '"val_span_f1"' in trained_on_gpu(RepWalk, SMALL, tagger=True, fixed_shapes=False).metrics


def test_a_replayed_run_that_is_resumed_ends_as_an_unbroken_one(labelled, small, tmp_path, caplog):
    pytest.importorskip("spacy")
    settings = small | {"epochs": 2, "batch_size": 64, "schedule": "linear", "device": "cuda"}

    def stop(record):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        aspectgraph.train(labelled, out=tmp_path / "resumed", on_epoch=stop, **settings)
    resumed = aspectgraph.train(labelled, out=tmp_path / "resumed", resume=True, **settings)
    unbroken = aspectgraph.train(labelled, **settings)
    # Only a real GPU sums in another order each time.
    tolerance = 0.02 if torch.version.cuda else 0
    assert_close(resumed.module.state_dict(), unbroken.module.state_dict(), atol=tolerance, rtol=0)
    assert "Training goes on" not in caplog.text

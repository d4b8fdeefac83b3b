import math

import pytest
from runs import Bag

import aspectgraph
from aspectgraph.datasets.labels import mistyped_labels
from aspectgraph.errors import InputError
from aspectgraph.graphs import Aspect, Example
from aspectgraph.pipeline.card import model_card


@pytest.mark.parametrize(
    ("counts", "meant"),
    [
        ({"positive": 20, "negative": 9, "postive": 1}, ["'postive'", "'positive'"]),
        ({"positive": 2, "nuetral": 2}, ["'nuetral'", "'neutral'"]),
        ({"praise": 20, "priase": 2, "complaint": 9}, ["'priase'", "'praise'"]),
        ({"grade A": 20, "grade B": 1}, []),
        ({"happy": 20, "unhappy": 1}, []),
        ({"5 stars": 20, "4 stars": 1, "-1": 1, "1": 9}, []),
        ({"positive": 20, "very positive": 1, "negative": 1}, []),
    ],
)
def test_a_label_that_looks_like_a_typo_is_found(counts, meant):
    examples = [Example("", (Aspect(None, label),) * count) for label, count in counts.items()]
    found = list(mistyped_labels(examples, []).values())
    assert len(found) == bool(meant)
    assert all(name in found[0] for name in meant)


def test_a_diverged_run_says_so_and_so_does_its_card(labelled, small, trained, caplog):
    model = aspectgraph.train(labelled, epochs=2, **small | {"lr": 100})
    assert "diverged" in caplog.text
    assert "diverged" in model.pipeline.card
    assert "diverged" not in (trained / "README.md").read_text()


def test_a_run_that_ends_in_nan_saves_nothing(labelled, tmp_path):
    class Spoilt(Bag):
        def forward(self, batch):
            return super().forward(batch) * (1 if self.training else math.nan)

    with pytest.raises(InputError, match="diverged: in epoch 1 the val_loss became nan"):
        aspectgraph.train(labelled, Spoilt, tmp_path / "m", epochs=1)
    assert not (tmp_path / "m" / "config.json").exists()


def test_labels_and_file_names_stay_text_in_the_card(trained):
    pipeline = aspectgraph.load(trained).pipeline
    pipeline.training["data"] = {"`<img src=x>\n# [a](b).csv": "your own"}
    assert r"- \`\<img src=x> # \[a](b).csv: your own" in model_card(pipeline, [])

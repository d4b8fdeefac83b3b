"""Programs keep working, and stored files keep opening. Add to the stored files in promises/; never change them."""

import inspect
import json
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pytest
import spacy
import torch
import typer.main
from torch_geometric.data import Data

import aspectgraph
from aspectgraph.cli import app
from aspectgraph.datasets import read_examples
from aspectgraph.models.registry import ARCHITECTURES
from aspectgraph.pipeline.manifest import FORMAT
from aspectgraph.tables.options import ReadOptions
from aspectgraph.training.settings import TrainConfig

PROMISES = Path(__file__).parent / "promises"
MODULES = [
    "aspectgraph",
    *(f"aspectgraph.{name}" for name in ("datasets", "errors", "graphs", "graphs.parsers", "models")),
]
STORED = sorted(path.parent for path in PROMISES.glob("format-*/*/config.json"))


def arguments(function):
    """The names in order, with `*` where only keywords follow and `=` after those that have a default."""
    names = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in names:
            names.append("*")
        if parameter.name != "self" and not parameter.name.startswith("_"):
            stars = "**" * (parameter.kind is parameter.VAR_KEYWORD)
            names.append(stars + parameter.name + "=" * (parameter.default is not parameter.empty))
    return names


def public_surface():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            yield path if is_error else f"{path}({', '.join(arguments(value))})"
            ours = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("aspectgraph")]
            for member, function in {k: v for base in reversed(ours) for k, v in vars(base).items()}.items():
                # PyG adds generated functions to a layer's class; those have no class in their names.
                written = inspect.isfunction(function) and "." in function.__qualname__
                if written and (not member.startswith("_") or member == "__call__"):
                    yield f"{path}.{member}({', '.join(arguments(function))})"
                elif isinstance(function, property | classmethod) and not member.startswith("_"):
                    yield f"{path}.{member}"
    for name, command in typer.main.get_command(app).commands.items():
        yield from (
            f"aspectgraph {name} {flag}" for parameter in command.params for flag in parameter.opts if flag[0] == "-"
        )
    configs = (TrainConfig, *(kind.config_class for kind in ARCHITECTURES.values()))
    yield from (f"--set {field.name}" for config in configs for field in fields(config))
    yield from (f"file option {field.name}" for field in fields(ReadOptions))


def test_the_public_names_and_arguments_are_the_listed_ones():
    assert sorted(set(public_surface())) == (PROMISES / "public.txt").read_text().splitlines()


def test_a_graph_with_the_first_bundled_models_ids_runs_on_the_new_ones(shipped):
    stored = json.loads((PROMISES / "format-1" / "graph.json").read_text())
    graph = Data(**{key: torch.tensor(value) if isinstance(value, list) else value for key, value in stored.items()})
    assert shipped.labels[shipped.module(graph).argmax()] == "negative"


def test_a_stored_spacy_pipeline_gives_its_stored_answers(nlp):
    stored = spacy.load(PROMISES / "0.2.0" / "spacy")
    doc = stored(nlp("The food is good but the service is slow."))
    spans = doc.spans["aspects"]
    assert [(span.text, span.label_) for span in spans] == [("food", "neutral"), ("service", "positive")]
    assert [span._.confidence for span in spans] == pytest.approx([0.5328, 0.4708], abs=1e-4)


@pytest.mark.parametrize("name", ["answers.csv", "answers.xlsx"])
def test_a_stored_file_of_answers_is_read_whole(cli, name):
    examples = read_examples(path := PROMISES / "0.2.0" / name)
    found = [(e.text[slice(*a.span or a.opinions[0].span)], a.label) for e in examples for a in e.aspects]
    assert found == [
        ("pizza", "positive"),
        ("waiter", "negative"),
        ("will never come here again", "negative"),
        ("tea", "positive"),
    ]
    assert "3 rows gave 4 predictions" in cli("report", path).err


def test_each_architecture_is_stored_in_the_current_format():
    current = [json.loads((folder / "config.json").read_text()) for folder in STORED]
    assert {config["arch"] for config in current if config["format_version"] == FORMAT} == set(ARCHITECTURES)


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_stored_model_gives_its_stored_probabilities(folder, tmp_path):
    expected, model = json.loads((folder / "expected.json").read_text()), aspectgraph.load(folder, device="cpu")
    model.save(tmp_path / "again")
    for opened in (model, aspectgraph.load(tmp_path / "again", device="cpu")):
        found = opened.predict(expected["text"], expected["aspects"])
        assert [p.aspect for p in found] == list(expected["probabilities"])
        for prediction in found:
            assert prediction.probabilities == pytest.approx(expected["probabilities"][prediction.aspect], abs=1e-4)

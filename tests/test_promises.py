"""Programs keep working, and stored models keep opening. Add to the stored models in promises/; never change them."""

import inspect
import io
import json
import subprocess
import tarfile
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pytest
import typer.main
from samples import ROOT

import aspectgraph
from aspectgraph.cli import app
from aspectgraph.graphs import SyntaxGraphBuilder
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


@pytest.mark.slow
def test_the_first_bundled_model_still_opens_and_its_graphs_run_on_the_new_ones(tmp_path, shipped):
    kept = subprocess.run(["git", "archive", "2d7cd3b:aspectgraph/bundled"], capture_output=True, cwd=ROOT)
    if kept.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(kept.stdout)) as archive:
        archive.extractall(tmp_path, filter="data")
    first, text = aspectgraph.load(tmp_path), "The food is good but the service is slow."
    assert [(p.aspect, round(p.confidence, 2)) for p in first.predict(text)] == [("food", 0.93), ("service", 0.92)]
    graph = SyntaxGraphBuilder(first.vocabulary)(text, (25, 32))
    del graph.root_mask
    assert shipped.labels[shipped.module(graph).argmax()] == "negative"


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

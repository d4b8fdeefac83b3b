import json
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest
import spacy
import torch

from aspectgraph.cli.options import _FOR_FILES
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.models.config import RepWalkConfig, SAGCNConfig
from aspectgraph.training.settings import TrainConfig

ROOT = Path(__file__).parent.parent
FOLDERS = ("aspectgraph", "graphs", "models", "datasets")


def python(code, *flags, cwd=None):
    return subprocess.run([sys.executable, *flags, "-c", code], capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import aspectgraph.cli; aspectgraph.cli.app(['train', '--help'], standalone_mode=False)", {"torch", "numpy"}),
        ("from aspectgraph.models import *", {"spacy", "pandas", "transformers"}),
        ("import aspectgraph; aspectgraph.load().predict('Good tea.')", {"transformers"}),
    ],
    ids=["help", "models", "bundled"],
)
def test_what_is_not_imported(code, absent):
    done = python(f"{code}\nimport sys; print(*sys.modules)", "-P")
    assert done.returncode == 0 and not absent & set(done.stdout.splitlines()[-1].split()), done.stderr


def test_pygs_own_datasets_still_come_when_asked_for():
    done = python("import aspectgraph.models, torch_geometric; print(len(torch_geometric.datasets.KarateClub()))", "-P")
    assert done.stdout == "1\n", done.stderr


def test_the_bare_datasets_folder_explains_itself():
    assert "not Hugging Face's" in python("import datasets", cwd=ROOT).stderr


def test_the_wheel_holds_every_file_and_predicts_without_the_checkout(tmp_path):
    source = tmp_path / "source"
    for name in FOLDERS:
        # Without the symbolic links, as a clone on Windows has it.
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", *FOLDERS[1:]))
    expected = {
        str(path.relative_to(source) if name == FOLDERS[0] else FOLDERS[0] / path.relative_to(source))
        for name in FOLDERS
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, source],
        check=True,
        capture_output=True,
        cwd=tmp_path,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(tmp_path / "site")
    code = "import aspectgraph as a; print(a.load().predict('Lovely tea.', ['tea'])[0].label, a.graphs.__file__)"
    assert python(code, cwd=tmp_path / "site").stdout.startswith(f"positive {tmp_path / 'site'}")


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/graphs.md", "docs/reviews.md", "docs/repwalk.md", "docs/sagcn.md"])
def test_the_code_in_the_docs_runs_and_prints_what_it_says(page, tmp_path, monkeypatch, capsys, nlp, request):
    monkeypatch.chdir(tmp_path)
    # The docs assume that the pipeline is installed as a package; ours is in the cache.
    monkeypatch.setattr(spacy, "load", lambda name, load=spacy.load, **options: load(nlp.path, **options))
    names = {}
    assert blocks(page)
    for block in blocks(page):
        if "AspectSentiment" in block:
            request.getfixturevalue("public_data")
        exec(block, names)
        printed = capsys.readouterr().out.splitlines()
        assert [line for line in re.findall(r"^# > (.*)", block, re.MULTILINE) if line not in printed] == [], printed


def test_every_setting_and_option_is_documented_and_every_link_leads_somewhere():
    for page, configs in (("training", (TrainConfig, RepWalkConfig, SAGCNConfig)), ("formats", (ReadOptions,))):
        text = (ROOT / "docs" / f"{page}.md").read_text()
        assert [field.name for config in configs for field in fields(config) if f"`{field.name}`" not in text] == []
    assert list(_FOR_FILES) == [field.name for field in fields(ReadOptions)]
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_examples(labelled, vectors, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rgcn, pipes, own = (
        runpy.run_path(ROOT / "examples" / f"{name}.py")["main"] for name in ("rgcn", "pipe_network", "own_head")
    )
    assert rgcn(labelled, vectors, epochs=12) > 0.8
    assert pipes() == 1
    found = own(labelled, "out", **{key: value for key, value in small.items() if key != "relation_size"}, epochs=10)
    assert [p.label for p in found] == ["positive", "negative"]


def test_the_baseline_gives_our_logits_and_loss(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from aspectgraph.benchmarks.baselines import PaddedRepWalk, padded_dataset
    from aspectgraph.benchmarks.workload import Workload

    work = Workload(torch.device("cpu"), 1, real=False, quick=True)
    store, ours = work.store("rest14", "test"), work.repwalk().double().eval()
    plain, padded, batch = (
        PaddedRepWalk(ours).eval(),
        padded_dataset(store, 80),
        store.batch(torch.arange(len(store)).numpy()),
    )
    torch.testing.assert_close((plain(padded)[0], plain.loss(padded)), (ours(batch), ours.loss(batch)))


def test_the_benchmark_runs_from_a_plain_checkout_without_spacy(tmp_path, offline):
    hidden = ["spacy", "thinc", "pandas", "sklearn", "typer", "defusedxml", "pooch", "platformdirs", "conllu"]
    script, out = ROOT / "benchmarks" / "throughput.py", tmp_path / "out.json"
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({hidden}))\n"
        "sys.meta_path[:] = [finder for finder in sys.meta_path if 'editable' not in repr(finder).lower()]\n"
        f"sys.path.insert(0, {str(script.parent)!r})\n"
        f"sys.argv = ['', '--quick', '--repeats', '1', '--json', {str(out)!r}]\n"
        f"runpy.run_path({str(script)!r}, run_name='__main__')"
    )
    done = python(code, "-P")
    assert done.returncode == 0, done.stderr
    results = json.loads(out.read_text())
    assert results["data"] == "synthetic" and out.with_suffix(".png").exists()
    for name in ("repwalk-train", "repwalk-infer", "sagcn-train", "sagcn-infer"):
        case = results["cases"][name]
        assert case["ratio"] == pytest.approx(case["ours"] / case["baseline"])
        assert f"`{name}`" in out.with_suffix(".md").read_text()


def test_the_results_page_is_what_the_result_files_give(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from reproduction.page import page_text

    assert page_text() == (ROOT / "docs" / "results.md").read_text()

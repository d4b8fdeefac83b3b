import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest

from aspectgraph.cli.options import _FOR_FILES
from aspectgraph.tables.options import ReadOptions

ROOT = Path(__file__).parent.parent
# Where each folder is installed.
FOLDERS = {
    "aspectgraph": "",
    "graphs": "graphs",
    "models": "models",
    "datasets": "datasets",
    "benchmarks/speed": "benchmarks",
}
PAGES = ["README.md", "CHANGELOG.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


def python(code, *flags, cwd=None):
    return subprocess.run([sys.executable, *flags, "-c", code], capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import aspectgraph.cli; aspectgraph.cli.app(['train', '--help'], standalone_mode=False)", {"torch", "numpy"}),
        pytest.param("from aspectgraph.models import *", {"spacy"}, marks=pytest.mark.slow),
    ],
    ids=["help", "models"],
)
def test_what_is_not_imported(code, absent):
    done = python(f"{code}\nimport sys; print(*sys.modules)", "-P")
    assert done.returncode == 0, done.stderr
    assert not absent & set(done.stdout.splitlines()[-1].split()), done.stderr


@pytest.mark.slow
def test_a_fresh_install_predicts_with_an_empty_cache_and_no_network(tmp_path, monkeypatch, offline, shipped_name):
    for name in ("ASPECTGRAPH_CACHE", "HF_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    asked = "predict('The prices are awful.', ['price'], inflections=True)"
    done = python(f"import aspectgraph; print(aspectgraph.load({shipped_name!r}).{asked}[0].opinion.text)", "-P")
    assert done.stdout == "awful\n", done.stderr
    assert not (tmp_path / "empty").exists(), done.stderr


def test_a_checkout_with_the_line_endings_of_windows_keeps_a_models_bytes(tmp_path):
    model = Path("aspectgraph", "bundled", "fast")
    shutil.copytree(ROOT / model, tmp_path / model, ignore=shutil.ignore_patterns("*.safetensors"))
    shutil.copy(ROOT / ".gitattributes", tmp_path)
    for command in ("init", "add .", "checkout-index --all --prefix=clone/"):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command.split()], cwd=tmp_path, check=True)
    assert (tmp_path / "clone" / model / "config.json").read_bytes() == (ROOT / model / "config.json").read_bytes()


def test_the_bare_datasets_folder_explains_itself():
    assert "not Hugging Face's" in python("import datasets", cwd=ROOT).stderr


@pytest.mark.slow
def test_the_wheel_holds_every_file_and_predicts_without_the_checkout(tmp_path):
    source = tmp_path / "source"
    for name in FOLDERS:
        # Without the symbolic links, as a clone on Windows has it.
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", *FOLDERS.values()))
    expected = {
        str(Path("aspectgraph", home, path.relative_to(source / name)))
        for name, home in FOLDERS.items()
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
    """Its Python, but for what needs a cluster's storage. `test_ray_engine.py` runs that on a local Ray."""
    found = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [block for block in found if "s3://" not in block]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_code_in_the_docs_runs_and_prints_what_it_says(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    names = {"__name__": "docs"}
    for block in blocks(page):
        if re.search("AspectSentiment|rest14|laptop14", block):
            request.getfixturevalue("public_data")
        exec(block, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"^# > (.*)", block, re.MULTILINE), block


def test_every_file_option_is_documented_and_every_link_leads_somewhere():
    text = (ROOT / "docs" / "formats.md").read_text()
    assert [field.name for field in fields(ReadOptions) if f"`{field.name}`" not in text] == []
    assert list(_FOR_FILES) == [field.name for field in fields(ReadOptions)]
    for page in [*(ROOT / page for page in PAGES), ROOT / "aspectgraph" / "bundled" / "README.md"]:
        links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
def test_the_examples(labelled, vectors, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rgcn, pipes, own = (
        runpy.run_path(ROOT / "examples" / f"{name}.py")["main"] for name in ("rgcn", "pipe_network", "own_head")
    )
    assert rgcn(labelled, vectors, epochs=12) > 0.8
    assert pipes() == 1
    found = own(labelled, "out", **{key: value for key, value in small.items() if key != "relation_size"}, epochs=10)
    assert [p.label for p in found] == ["positive", "negative"]


def test_the_reference_is_what_the_docstrings_give():
    assert runpy.run_path(ROOT / "docs" / "api.py")["reference"]() == (ROOT / "docs" / "api.md").read_text()

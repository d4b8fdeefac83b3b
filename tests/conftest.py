import csv
import gc
import os
import sys
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings
from samples import write_csv

import aspectgraph
from aspectgraph.environment import cache_root, data_root
from aspectgraph.graphs.parsers.pipelines import DEFAULT_PARSER, find_pipeline
from aspectgraph.progress import log

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

THINGS = ["food", "service", "screen", "wine list", "battery", "pizza", "keyboard", "staff"]
OPINIONS = {"positive": ["good", "great", "lovely"], "negative": ["bad", "awful", "slow"], "neutral": ["average"]}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a CUDA GPU, or `-p pretend_gpu`"))


@pytest.fixture
def pretend():
    """The pretend GPU, with its counts at zero."""
    if (module := sys.modules.get("pretend_gpu")) is None:
        pytest.skip("needs `-p pretend_gpu`")
    module.syncs.clear()
    module.launches.clear()
    return module


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests leave nothing in the user's cache but the parser, which they share."""
    pipelines, cache = cache_root() / "pipelines", tmp_path_factory.mktemp("cache")
    pipelines.mkdir(parents=True, exist_ok=True)
    (cache / "pipelines").symlink_to(pipelines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASPECTGRAPH_CACHE", str(cache))
        yield


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def public_data():
    if not (data_root() and (data_root() / "semeval14").is_dir()):
        pytest.skip("needs the benchmark files: point ASPECTGRAPH_DATA at them")
    return data_root()


@pytest.fixture(scope="session")
def nlp():
    import spacy

    return spacy.load(find_pipeline(DEFAULT_PARSER), exclude=["ner"])


@pytest.fixture(scope="session")
def bundled():
    return aspectgraph.load(device="cpu")


@pytest.fixture(scope="session")
def fast():
    return aspectgraph.load("bundled-fast", device="cpu")


@pytest.fixture(params=["bundled", "bundled-fast"])
def shipped_name(request):
    return request.param


@pytest.fixture
def shipped(request, shipped_name):
    """Each bundled model in turn."""
    return request.getfixturevalue("bundled" if shipped_name == "bundled" else "fast")


@pytest.fixture(scope="session")
def labelled_rows():
    """Model-written sentences in which each of two aspects has its own adjective."""
    words = [(word, label) for label, some in OPINIONS.items() for word in some]
    rng, rows = np.random.default_rng(0), []
    for first, second in product(THINGS, THINGS):
        for _ in range(2 * (first != second)):
            (a, label_a), (b, label_b) = (words[i] for i in rng.integers(len(words), size=2))
            text = f"The {first} is {a} but the {second} is {b}."
            rows += [(text, first, label_a), (text, second, label_b)]
    return rows


@pytest.fixture(scope="session")
def labelled(tmp_path_factory, labelled_rows):
    return write_csv(tmp_path_factory.mktemp("data") / "labelled.csv", ["text", "aspect", "label"], labelled_rows)


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    words = " ".join(["the is but . unseen", *THINGS, *(word for some in OPINIONS.values() for word in some)]).split()
    table = np.random.default_rng(0).normal(size=(len(words), 12))
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    path.write_text(
        "".join(f"{word} {' '.join(f'{x:.3f}' for x in row)}\n" for word, row in zip(words, table, strict=True))
    )
    return str(path)


@pytest.fixture(scope="session")
def small(vectors):
    """Settings under which RepWalk learns the labelled rows in a second or two."""
    return {"vectors": vectors, "gru_size": 16, "tag_size": 4, "relation_size": 8, "lr": 0.02, "embedding_dropout": 0.1}


@pytest.fixture(scope="session")
def trained(tmp_path_factory, labelled, small):
    folder = tmp_path_factory.mktemp("models") / "repwalk"
    aspectgraph.train(labelled, out=folder, epochs=12, tagger=True, device="cpu", **small)
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, labelled_rows):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = sorted({word for text, _, _ in labelled_rows for word in text.lower().replace(".", "").split()})
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "[", "]", "sep", "##s", "##y", *words]
    folder = tmp_path_factory.mktemp("bert")
    BertTokenizer(vocab={name: i for i, name in enumerate(names)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(names), max_position_embeddings=32, **sizes)).save_pretrained(folder)
    return str(folder)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(self.out.splitlines(keepends=True)))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    from aspectgraph.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["aspectgraph", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        gc.unfreeze()
        return Outcome(stopped.value.code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "160")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    return run


@pytest.fixture(scope="session")
def command():
    return [sys.executable, "-P", "-m", "aspectgraph"]


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setitem(os.environ, "ASPECTGRAPH_OFFLINE", "1")


@pytest.fixture
def file(tmp_path):
    def write(content, name="data"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write

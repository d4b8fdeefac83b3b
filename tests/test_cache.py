import pytest

import aspectgraph
from aspectgraph.cache import cached_json, entry_for


def counting(calls):
    return lambda: calls.append(1) or [len(calls)]


def test_an_entry_is_made_once_and_again_when_damaged_or_forced(tmp_path):
    make, entry = counting([]), entry_for(tmp_path, ["key"])
    assert [cached_json(entry, make, tuple) for _ in range(2)] == [(1,), (1,)]
    (entry / "value.json").write_text("[1")
    assert cached_json(entry, make, tuple) == (2,)
    assert cached_json(entry, make, tuple, force=True) == (3,)
    assert cached_json(entry_for(tmp_path, ["other"]), make, tuple) == (4,)


def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path):
    (tmp_path / "file").touch()  # Nothing can be made below a file, not even by root.
    make, entry = counting([]), entry_for(tmp_path / "file" / "cache", "key")
    assert [cached_json(entry, make, tuple) for _ in range(2)] == [(1,), (2,)]


@pytest.mark.slow
def test_training_needs_no_writable_cache(labelled, small, tmp_path, monkeypatch, nlp):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ASPECTGRAPH_CACHE", str(tmp_path / "file" / "cache"))
    model = aspectgraph.train(labelled, parser=nlp.path, epochs=1, **small)
    assert model.pipeline.training["epoch"] == 1

import psutil

from aspectgraph.reviews import journal


def test_a_stale_journal_is_closed_before_it_is_replaced(tmp_path, monkeypatch):
    """Windows refuses to replace a file that is open."""
    stale, still_open, replace = journal.Journal(tmp_path / "out.csv"), [], journal.atomic_file
    stale.start({"input": "old"}, resume=False)

    def watched(path):
        still_open.append(str(path.resolve()) in {file.path for file in psutil.Process().open_files()})
        return replace(path)

    monkeypatch.setattr(journal, "atomic_file", watched)
    stale.start({"input": "new"}, resume=False)
    assert still_open == [False]

import errno
import os
import subprocess
import sys

import pytest

from aspectgraph.errors import InputError
from aspectgraph.storage import atomic_file, atomic_folder, check_output, remove_own, reserved


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def listed(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def _umask():
    before = os.umask(0o027)
    yield
    os.umask(before)


def test_an_existing_output_needs_overwrite(tmp_path):
    check_output(tmp_path / "a.csv", overwrite=False)
    fill(tmp_path, "a.csv")
    with pytest.raises(InputError, match="already exists.*overwrite=True"):
        check_output(tmp_path / "a.csv", overwrite=False)
    check_output(tmp_path / "a.csv", None, "hf://no/path", overwrite=True)
    assert listed(tmp_path) == ["a.csv"]


@pytest.mark.parametrize("source", ["model/config.json", "model", "soft", "hard"])
def test_what_the_job_reads_is_refused_even_with_overwrite(tmp_path, source):
    out = fill(tmp_path, "model/config.json") / "model/config.json"
    (tmp_path / "soft").symlink_to(out)
    (tmp_path / "hard").hardlink_to(out)
    with pytest.raises(InputError, match="never replaced"):
        check_output(out, tmp_path / source, overwrite=True)


@pytest.mark.usefixtures("_umask")
def test_a_new_file_follows_the_umask_and_a_replaced_one_keeps_its_mode(tmp_path):
    def write():
        with atomic_file(tmp_path / "a") as new:
            new.touch(0o600)
        return mode(tmp_path / "a")

    assert write() == 0o640
    (tmp_path / "a").chmod(0o604)
    assert write() == 0o604
    assert listed(tmp_path) == ["a"]


@pytest.mark.usefixtures("_umask")
def test_a_replaced_folder_keeps_its_modes_and_all_that_is_not_ours(tmp_path):
    folder = fill(tmp_path / "m", "w", "stale", "sub/w", "sub/mine.txt", "run/1.ckpt", "run/a/2.ckpt", "gone/1.ckpt")
    folder.chmod(0o700)
    (folder / "w").chmod(0o600)
    with atomic_folder(folder, replaces={"stale", "*/*.ckpt"}) as new:
        fill(new, "w", "sub/w", "added")
        (new / "added").chmod(0o600)
    assert listed(folder) == ["added", "run", "run/a", "run/a/2.ckpt", "sub", "sub/mine.txt", "sub/w", "w"]
    assert [mode(folder / name) for name in ("", "w", "added")] == [0o700, 0o600, 0o640]
    assert list(tmp_path.iterdir()) == [folder]


def test_only_our_own_files_are_removed(tmp_path):
    remove_own(fill(tmp_path / "a", "run.json", "notes.txt"), ["run.json"])
    remove_own(fill(tmp_path / "b", "run.json"), ["run.json"])
    remove_own(tmp_path / "missing", ["run.json"])
    assert listed(tmp_path) == ["a", "a/notes.txt"]


@pytest.mark.parametrize(("atomic", "name"), [(atomic_file, "m/w"), (atomic_folder, "m")])
def test_a_full_disk_names_the_output_and_leaves_the_old_one(tmp_path, atomic, name):
    fill(tmp_path, "m/w")
    with pytest.raises(OSError, match="No space left") as raised, atomic(tmp_path / name):
        raise RuntimeError(f"Error while serializing: {os.strerror(errno.ENOSPC)} (os error 28)")
    assert raised.value.filename == str(tmp_path / name)
    assert listed(tmp_path) == ["m", "m/w"]
    assert (tmp_path / "m/w").read_text() == "m/w"


def test_a_lock_of_another_program_is_left(tmp_path):
    with reserved(fill(tmp_path, ".a.csv.lock") / "a.csv"):
        pass
    assert listed(tmp_path) == [".a.csv.lock"]


def test_a_killed_write_is_cleared_by_the_next_and_a_running_one_is_not(tmp_path):
    killed = "with atomic_file(Path('a.csv')) as new:\n new.write_text('half'); os._exit(9)"
    imports = "import os; from pathlib import Path; from aspectgraph.storage import atomic_file\n"
    assert subprocess.run([sys.executable, "-c", imports + killed], cwd=tmp_path).returncode == 9
    assert list(tmp_path.rglob("a.csv"))
    with atomic_file(tmp_path / "b.csv") as running:
        running.write_text("b")
        with atomic_file(tmp_path / "c.csv") as other:
            other.write_text("c")
    assert listed(tmp_path) == ["b.csv", "c.csv"]

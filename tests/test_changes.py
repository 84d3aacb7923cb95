import errno
import os

import pytest

from relcon.changes import Change, FileEdit, Splice, spliced
from relcon.errors import RelconError
from support.repos import git, write

TWO_FILES = Change("Edit both", (FileEdit("a", b"1\n", b"2\n"), FileEdit("b", b"1\n", b"3\n")))


def contents(root):
    return {path.name: path.read_bytes() for path in root.iterdir()}


@pytest.fixture
def root(tmp_path):
    return write(tmp_path, {"a": b"1\n", "b": b"1\n"})


def test_splices_apply_in_any_order_but_never_overlap():
    assert spliced("75;80;86", [Splice(5, 8), Splice(0, 2, "70")]) == "70;80"
    with pytest.raises(RelconError, match="overlap"):
        spliced("75;80;86", [Splice(0, 4), Splice(3, 5)])


def test_a_change_and_its_undo_restore_every_byte(root):
    change = TWO_FILES.then(Change("Add", (FileEdit("c", None, b"new"),)))
    change.apply(root)
    assert contents(root) == {"a": b"2\n", "b": b"3\n", "c": b"new"}
    change.undone().apply(root)
    assert contents(root) == {"a": b"1\n", "b": b"1\n"}
    assert not change.then(change.undone())


def test_a_file_that_changed_since_the_preview_stops_the_whole_change(root):
    (root / "b").write_bytes(b"mine\n")
    with pytest.raises(RelconError, match="b changed since the preview"):
        TWO_FILES.apply(root)
    assert contents(root) == {"a": b"1\n", "b": b"mine\n"}


@pytest.mark.parametrize("failing_write", [0, 1])
def test_a_full_disk_changes_nothing(root, monkeypatch, failing_write):
    writes = iter(range(2))

    def fsync(_):
        if next(writes) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        TWO_FILES.apply(root)
    assert contents(root) == {"a": b"1\n", "b": b"1\n"}


def test_modes_and_symlinks_survive(root):
    (root / "a").chmod(0o755)
    (root / "link").symlink_to("a")
    Change("Edit", (FileEdit("link", b"1\n", b"2\n"),)).apply(root)
    assert (root / "link").is_symlink()
    assert ((root / "a").read_bytes(), (root / "a").stat().st_mode & 0o777) == (b"2\n", 0o755)


def test_git_applies_the_diff_of_a_file_with_crlf_and_no_last_newline(tmp_path):
    edit = FileEdit("list.bat", b"one\r\ntwo\x0c\r\nthree", b"one\r\ntwo\x0c\r\nfour")
    write(tmp_path, {"list.bat": edit.before, "patch": edit.diff.encode()})
    git(tmp_path, "apply", "patch")
    assert (tmp_path / "list.bat").read_bytes() == edit.after

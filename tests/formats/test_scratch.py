"""Temporary folders, which hold patient data, do not outlive a killed program."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from uqviewer.errors import UQViewerError
from uqviewer.formats.output import staged
from uqviewer.formats.scratch import files_under, remove_stale, scratch_folder

EXPORTING = """
import sys, pathlib
from uqviewer.formats.output import staged
with staged(pathlib.Path(sys.argv[1])) as scratch:
    (scratch / "rtstruct.dcm").write_text("patient")
    print("written", flush=True)
    sys.stdin.read()
"""


@contextmanager
def killed_while_exporting(folder):
    command = [sys.executable, "-c", EXPORTING, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"written"
        yield
        process.kill()


def export(folder):
    with staged(folder, overwrite=True) as scratch:
        (scratch / "next.dcm").write_text("next")


@pytest.mark.parametrize("clear_up", [export, lambda folder: remove_stale()])
def test_a_killed_export_is_removed_and_a_live_one_is_not(tmp_path, clear_up):
    with killed_while_exporting(tmp_path):
        clear_up(tmp_path)
        assert len(list(tmp_path.glob(".*/new/rtstruct.dcm"))) == 1
    clear_up(tmp_path)
    assert not list(tmp_path.glob(".*"))


def test_another_threads_folder_and_a_users_own_are_left_alone(tmp_path):
    (tmp_path / ".uqviewer-my notes").mkdir()
    with scratch_folder(tmp_path) as live:
        export(tmp_path)
        remove_stale()
        assert live.is_dir()
    assert sorted(p.name for p in tmp_path.iterdir()) == [".uqviewer-my notes", "next.dcm"]


def test_another_computers_folder_is_removed_only_when_old(tmp_path):
    (theirs := tmp_path / ".uqviewer-00000000-12345678").mkdir()
    export(tmp_path)
    assert theirs.exists()
    os.utime(theirs, (time.time() - 1e6,) * 2)
    export(tmp_path)
    assert not theirs.exists()


def test_a_replacement_that_was_killed_halfway_is_finished(tmp_path):
    for part in ("old", "new"):
        (folder := tmp_path / ".uqviewer-k3x_9abc" / part).mkdir(parents=True)
        (folder / "result.json").write_text(part)
    export(tmp_path)
    assert sorted(p.name for p in tmp_path.iterdir()) == ["next.dcm", "result.json"]
    assert (tmp_path / "result.json").read_text() == "new"


def test_files_in_subfolders_are_replaced_and_retired_with_the_rest(tmp_path):
    def write(*names):
        with staged(tmp_path, overwrite=True, retire=["masks/old"]) as scratch:
            (scratch / "masks").mkdir()
            for name in names:
                (scratch / name).write_text(str(len(names)))

    write("masks/old", "masks/kept", "result.json")
    write("masks/kept", "result.json")
    assert sorted(files_under(tmp_path)) == ["masks/kept", "result.json"]
    assert (tmp_path / "masks" / "kept").read_text() == "2"


def test_an_exports_folder_is_not_made_owner_only(tmp_path, monkeypatch):
    """On Windows, mode 0o700 sets an access list that files keep when they are moved out."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
    export(tmp_path)
    assert set(modes) == {0o777}


def test_a_forbidden_folder_is_tried_once(tmp_path, monkeypatch):
    tries = []

    def refuse(path, *_):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(UQViewerError, match="Cannot write to"):
        export(tmp_path)
    assert len(tries) == 1

"""Writing files: a save is whole and lasting, and a stream is written to, never replaced."""

import io
import os
import stat
import subprocess
import sys
import time

import numpy as np
import pytest

import fastnn
from fastnn._base import atomic
from fastnn._base.atomic import replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX streams and folders")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.mark.parametrize(
    "form",
    [
        "/dev/fd/{}",
        "link",
        pytest.param("/proc/self/fd/{}", marks=linux_only),
        pytest.param("/proc/thread-self/fd/{}", marks=linux_only),
    ],
)
def test_an_open_file_is_appended_to(tmp_path, form):
    log = tmp_path / "log"
    log.write_bytes(b"earlier ")
    with log.open("ab", buffering=0) as stream:
        (tmp_path / "link").symlink_to(f"/dev/fd/{stream.fileno()}")
        with replacing(tmp_path / form.format(stream.fileno())) as file:
            file.write(b"result ")
        stream.write(b"later")
    assert log.read_bytes() == b"earlier result later"


@pytest.mark.parametrize(("mode", "kept"), [("w", ""), ("a", "log\n")])
def test_redirected_standard_output_keeps_its_order(tmp_path, mode, kept):
    script = (
        "from fastnn._base.atomic import replacing\n"
        "print('before')\n"
        "with replacing('/dev/stdout') as file: file.write(b'result\\n')\n"
        "print('after')"
    )
    log = tmp_path / "log"
    log.write_text("log\n")
    with log.open(mode) as stream:
        subprocess.run([sys.executable, "-c", script], stdout=stream, check=True)
    assert log.read_text() == kept + "before\nresult\nafter\n"


def test_an_archive_written_to_a_stream_in_append_mode_is_valid(tmp_path):
    with (tmp_path / "out").open("ab") as stream:
        fastnn.DocumentIndex(["a", "b", "c"]).save(f"/dev/fd/{stream.fileno()}")
    with np.load(io.BytesIO((tmp_path / "out").read_bytes())) as members:
        assert dict(members)["words"].tobytes() == b"abc"


def test_a_stream_that_is_open_for_reading_is_not_overwritten(tmp_path):
    (tmp_path / "input").write_text("rows")
    with (tmp_path / "input").open() as stream, pytest.raises(OSError, match="/dev/fd"):
        fastnn.Index([[0]]).save(f"/dev/fd/{stream.fileno()}")
    assert (tmp_path / "input").read_text() == "rows"


@pytest.mark.parametrize("named_draft", [False, True])
def test_the_file_and_then_its_folder_are_synced(tmp_path, monkeypatch, named_draft):
    path, synced = tmp_path / "saved", []

    def record(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))

    monkeypatch.setattr(os, "fsync", record)
    if named_draft:
        monkeypatch.setattr(atomic, "_open_unnamed", lambda _: None)
    with replacing(path) as file:
        file.write(b"whole")
    assert synced == [(False, False), (True, True)]
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("saved", b"whole")]


@linux_only
def test_a_killed_save_leaves_nothing(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    script = (
        "import os; from fastnn._base.atomic import replacing\n"
        "with replacing('saved') as file: file.write(b'half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert os.listdir(tmp_path) == []


def test_only_abandoned_drafts_are_removed(tmp_path):
    abandoned, active = (f".fastnn-{digit * 16}.part" for digit in "01")
    for name, hours in [(abandoned, 2), (active, 0), (".fastnn-notes.part", 2)]:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - hours * 3600,) * 2)
    fastnn.Index([[0]]).save(tmp_path / "saved")
    assert set(os.listdir(tmp_path)) == {active, ".fastnn-notes.part", "saved"}

import os
import re
import threading
from contextlib import suppress

import pytest

from activities.tools.files import edit_file, list_files, read_file, write_file
from domain.errors import Forbidden, Invalid, Refusal
from domain.runs.tools import EditFile, ListFiles, ReadFile, WriteFile


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "outside").mkdir()
    (folder / "note").write_text("private")
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"note": "private"}


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    return folder


def test_write_edit_read_and_list(workspace):
    write_file(workspace, WriteFile(path="src/a.py", content="x = 1\r\nя = 2\n"))
    (workspace / "src/a.py").chmod(0o755)
    edit_file(workspace, EditFile(path="/workspace/src/a.py", old="2", new="3"))
    assert read_file(workspace, ReadFile(path="src/../src/a.py")) == "x = 1\r\nя = 3\n"
    assert (workspace / "src/a.py").stat().st_mode & 0o777 == 0o755
    assert list_files(workspace, ListFiles()) == "src/\nsrc/a.py"


@pytest.mark.parametrize(("old", "cause"), [("b", "not in"), ("aa", "more than once")])
def test_an_edit_must_match_exactly_once(workspace, old, cause):
    (workspace / "f").write_text("aaa")
    with pytest.raises(Invalid, match=cause):
        edit_file(workspace, EditFile(path="f", old=old, new=""))
    assert (workspace / "f").read_text() == "aaa"


def test_a_long_file_is_read_in_whole_characters(workspace):
    (workspace / "f").write_text(text := "€" * 30_000)
    read, offset = "", 0
    while offset is not None:
        part, _, note = read_file(workspace, ReadFile(path="f", offset=offset)).partition("\n")
        read += part
        offset = int(re.search(r"offset (\d+)", note)[1]) if note else None
    assert read == text


@pytest.mark.parametrize(
    "path",
    ["../outside/note", "{outside}/note", "absolute/note", "relative/note", "file", "up/../outside/note"],
)
def test_no_path_leads_outside(workspace, outside, path):
    (workspace / "absolute").symlink_to(outside)
    (workspace / "relative").symlink_to("../outside")
    (workspace / "file").symlink_to(outside / "note")
    (workspace / "up").symlink_to(".")
    path = path.format(outside=outside)
    for tool, call in [
        (read_file, ReadFile(path=path)),
        (list_files, ListFiles(path=path)),
        (write_file, WriteFile(path=path, content="changed")),
        (edit_file, EditFile(path=path, old="private", new="changed")),
    ]:
        with pytest.raises(Forbidden, match="outside the workspace"):
            tool(workspace, call)
    assert "note" not in list_files(workspace, ListFiles())


def test_links_inside_the_workspace_work(workspace):
    (workspace / "real").mkdir()
    (workspace / "near").symlink_to("real")
    (workspace / "as-commands-see-it").symlink_to("/workspace/near/f")
    write_file(workspace, WriteFile(path="as-commands-see-it", content="text"))
    assert (workspace / "real/f").read_text() == "text"


def test_writing_a_hard_link_leaves_its_other_name_alone(workspace, outside):
    (workspace / "f").hardlink_to(outside / "note")
    write_file(workspace, WriteFile(path="f", content="changed"))
    assert (workspace / "f").read_text() == "changed"


@pytest.mark.parametrize("path", ["pipe", "loop", "missing", ".", "x" * 300])
def test_what_is_not_a_file_is_refused(workspace, path):
    os.mkfifo(workspace / "pipe")
    (workspace / "loop").symlink_to("loop")
    with pytest.raises(Invalid):
        read_file(workspace, ReadFile(path=path))


def test_a_folder_swapped_for_a_link_in_mid_call_leads_nowhere(workspace, outside):
    (workspace / "folder").mkdir()
    (workspace / "folder/note").write_text("public")
    (workspace / "link").symlink_to(outside)
    stop = threading.Event()

    def swap():
        while not stop.is_set():
            for name in ("folder", "link"):
                with suppress(OSError):
                    (workspace / name).rename(workspace / "swapped")
                    (workspace / "swapped").rename(workspace / name)

    (swapper := threading.Thread(target=swap)).start()
    seen = []
    try:
        while len(seen) < 3000 or not {"public", "Forbidden"} <= set(seen):
            try:
                seen.append(read_file(workspace, ReadFile(path="swapped/note")))
            except Refusal as refusal:
                seen.append(type(refusal).__name__)
    finally:
        stop.set()
        swapper.join()
    assert "private" not in seen

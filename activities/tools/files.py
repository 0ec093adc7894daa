"""File tools, confined to a workspace that commands may be rearranging at the same moment.

The kernel is never given a path to resolve. Each name is opened relative to the descriptor of its folder
without following links, and links are followed here, so there is no gap between a check and a use.
"""

import codecs
import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from domain.base import new_id
from domain.errors import Forbidden, Invalid, TooLarge
from domain.runs.tools import (
    FILE_BYTES,
    OUTPUT_CHARACTERS,
    WORKSPACE,
    EditFile,
    ListFiles,
    ReadFile,
    WriteFile,
)

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_LINKS = 40
_DEPTH = 100


def read_file(workspace: Path, call: ReadFile) -> str:
    with _locate(workspace, call.path) as (folder, name):
        data, size = _read(folder, name, call.offset, OUTPUT_CHARACTERS)
    more = call.offset + len(data) < size
    text, used = codecs.utf_8_decode(data, "replace", not more)
    return f"{text}\n[The file has {size} bytes. Go on from offset {call.offset + used}.]" if more else text


def write_file(workspace: Path, call: WriteFile) -> str:
    data = call.content.encode()
    with _locate(workspace, call.path, create=True) as (folder, name):
        _replace(folder, name, data)
    return f"Wrote {len(data)} bytes to {call.path}."


def edit_file(workspace: Path, call: EditFile) -> str:
    old = call.old.encode()
    with _locate(workspace, call.path) as (folder, name):
        data, _ = _read(folder, name, 0, FILE_BYTES + 1)
        if len(data) > FILE_BYTES:
            raise TooLarge("Only files of up to {limit} bytes can be edited.", limit=FILE_BYTES)
        if old not in data:
            raise Invalid("That text is not in {path}.", path=call.path)
        if data.find(old) != data.rfind(old):
            raise Invalid("That text is in {path} more than once. Quote more of it.", path=call.path)
        _replace(folder, name, data.replace(old, call.new.encode()))
    return f"Edited {call.path}."


def list_files(workspace: Path, call: ListFiles) -> str:
    """Breadth first, so that truncating a large tree drops its deepest entries."""
    lines: list[str] = []
    room = OUTPUT_CHARACTERS
    waiting = deque([PurePosixPath(call.path)])
    while waiting:
        path = waiting.popleft()
        try:
            entries = _entries(workspace, path)
        except (Invalid, Forbidden):
            if not lines:
                raise
            continue  # An unreadable folder should not hide the others.
        for name, is_folder in entries:
            lines.append(f"{path / name}{'/' if is_folder else ''}")
            if (room := room - len(lines[-1]) - 1) < 0:
                return "\n".join([*sorted(lines[:-1]), "[There is more. List one folder to see it.]"])
            if is_folder and name != ".git":
                waiting.append(path / name)
    return "\n".join(sorted(lines)) or "The folder is empty."


def _entries(workspace: Path, path: PurePosixPath) -> list[tuple[str, bool]]:
    with _locate(workspace, str(path)) as (parent, name), ExitStack() as opened:
        folder = os.open(name, _FOLDER, dir_fd=parent)
        opened.callback(os.close, folder)
        entries = opened.enter_context(os.scandir(folder))
        return sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries)


@contextmanager
def _locate(workspace: Path, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """The open folder that holds `path`, and its last name, which was not a link when it was looked at."""
    folders: list[int] = []
    try:
        folders.append(os.open(workspace, _FOLDER))
        name = _descend(folders, path, create)
        yield folders[-1], name
    except OSError as error:
        raise Invalid("{path}: {cause}.", path=path, cause=error.strerror) from None
    finally:
        for folder in folders:
            os.close(folder)


def _descend(folders: list[int], path: str, create: bool) -> str:
    outside = Forbidden("{path} is outside the workspace.", path=path)
    names, links = deque(PurePosixPath(path).parts), 0
    while names:
        name = names.popleft()
        if name.startswith("/"):
            if not names or f"/{names.popleft()}" != WORKSPACE:
                raise outside
            while len(folders) > 1:
                os.close(folders.pop())
        elif name == "..":
            if len(folders) == 1:
                raise outside
            os.close(folders.pop())
        elif (target := _link_target(folders[-1], name)) is not None:
            links += 1
            names.extendleft(reversed(PurePosixPath(target).parts))
        elif not names:
            return name
        else:
            if create and ".." not in names:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folders[-1])
            folders.append(os.open(name, _FOLDER, dir_fd=folders[-1]))
        if links > _LINKS or len(folders) > _DEPTH:
            raise Invalid("{path} goes through too many links or folders.", path=path)
    return "."


def _link_target(folder: int, name: str) -> str | None:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return None


def _require_regular(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise OSError(None, "Not a regular file")


def _read(folder: int, name: str, offset: int, length: int) -> tuple[bytes, int]:
    # Without O_NONBLOCK, opening a named pipe would wait for ever.
    file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_regular(status := os.fstat(file))
        return os.pread(file, length, offset), status.st_size
    finally:
        os.close(file)


def _replace(folder: int, name: str, data: bytes) -> None:
    """Writes a new file and renames it, so a failure loses nothing and other hard links are untouched."""
    if len(data) > FILE_BYTES:
        raise TooLarge("A file tool writes at most {limit} bytes.", limit=FILE_BYTES)
    old = None
    with suppress(FileNotFoundError):
        _require_regular(old := os.stat(name, dir_fd=folder, follow_symlinks=False))
    temporary = f".{new_id()}.tmp"
    try:
        created = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        with os.fdopen(created, "wb") as file:
            file.write(data)
            if old:
                os.fchmod(file.fileno(), old.st_mode & 0o777)
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
        os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary, dir_fd=folder)

"""Which code a folder has checked out. Outside a repository, or without git, that is None."""

import hashlib
import os
from pathlib import Path


def revision(folder: Path) -> str | None:
    """Uncommitted edits count, so that a command does not take over what other code began."""
    commit = _commit(folder)
    if not commit or (edits := _git(folder, "diff", "HEAD")) is None:
        return None
    # Of untracked files only code counts: reports and logs would change the revision at each run.
    untracked = _git(folder, "ls-files", "-z", "--others", "--exclude-standard", ":/*.py") or b""
    files = (folder / name for name in os.fsdecode(untracked).split("\0"))
    edits += b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files if file.is_file())
    return f"{commit}+{hashlib.sha256(edits).hexdigest()[:8]}" if edits else commit


def branch(folder: Path) -> str | None:
    """The commit, if it is on no branch."""
    return _line(_git(folder, "branch", "--show-current")) or _commit(folder)


def _commit(folder: Path) -> str | None:
    return _line(_git(folder, "rev-parse", "--short=12", "HEAD"))


def _line(output: bytes | None) -> str | None:
    return output.decode(errors="replace").strip() if output else None


def _git(folder: Path, *arguments: str) -> bytes | None:
    import subprocess  # Not at the top: every CLI command loads this module.

    try:
        return subprocess.check_output(["git", *arguments], cwd=folder, stderr=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None

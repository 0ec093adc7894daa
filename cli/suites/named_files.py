"""Opens the files that a promptfoo configuration names. The service opens none."""

from functools import cache
from glob import glob
from pathlib import Path

from domain import limits
from domain.base import clip
from domain.suites.imports.context import Opener
from domain.suites.imports.options import Unsupported
from domain.suites.imports.values import Budget


def opener_beside(configuration: Path) -> Opener:
    """A configuration may come from anyone, so nothing outside its folder is read, not even by a link."""
    folder, budget = configuration.absolute().parent.resolve(), Budget()

    def inside(name: str) -> Path:
        if not (file := (folder / name).resolve()).is_relative_to(folder):
            raise Unsupported("{path} is outside the configuration's folder.", path=clip(name, 80))
        return file

    def read(name: str) -> bytes:
        with inside(name).open("rb") as file:
            data = file.read(limits.SUITE_BYTES + 1)
        budget.spend(len(data))
        return data

    @cache
    def open_files(path: str) -> list[tuple[str, bytes]]:
        try:
            names = [path] if inside(path).is_file() else glob(path, root_dir=folder, recursive=True)  # noqa: PTH207
            files = [(name, read(name)) for name in sorted(names) if inside(name).is_file()]
        except Unsupported:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise Unsupported(
                "{path} cannot be read: {cause}.", path=clip(path, 80), cause=str(error)
            ) from None
        if not files:
            raise Unsupported("The file {path} is missing.", path=clip(path, 80))
        return files

    return open_files

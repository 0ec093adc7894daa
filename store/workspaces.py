from pathlib import Path

from sqlalchemy import select

from domain.workspaces import Workspace
from store.base import Tx, text_column
from store.catalog import Shelf

shelf = Shelf("workspaces", Workspace, "name", text_column("path"))


async def all_folders(tx: Tx) -> list[Path]:
    return [Path(path) for path in await tx.scalars(select(shelf.table.c.path))]

from pathlib import Path

from sqlalchemy import select

from domain.runs.workspaces import Workspace
from store.base import Tx, text_column
from store.runs.resources import ResourceTable

table = ResourceTable("workspaces", Workspace, "name", text_column("path"))


async def all_folders(tx: Tx) -> list[Path]:
    return [Path(path) for path in await tx.scalars(select(table.columns.path))]

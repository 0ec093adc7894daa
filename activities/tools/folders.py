"""The folder in which a run works: a registered workspace, or a scratch folder that ends with the run."""

import asyncio
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from activities.tools.files import write_file
from activities.tools.sandbox import Sandbox
from domain.errors import Forbidden, Refusal, Unavailable
from domain.runs.runs import RunState
from domain.runs.tools import RunCommand, WriteFile
from services.evaluations import trajectories
from services.runs import runs, workspaces
from services.runtime.backend import Backend, Tx
from services.runtime.paths import data_dir


class Folders:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._scratch = data_dir() / "scratch"
        self.private = workspaces.private_folders(backend.database_url)

    def make_scratch(self, run_id: str, files: Mapping[str, str]) -> None:
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder := self._scratch / run_id).mkdir(exist_ok=True)
        for path, content in files.items():
            write_file(folder, WriteFile(path=path, content=content))

    async def of(self, tx: Tx, run: RunState) -> Path:
        if run.setting.scratch_id:
            folder = self._scratch / run.setting.scratch_id
            if not folder.is_dir():
                raise Unavailable("This worker lacks the run's scratch folder. Workers must share theirs.")
            return folder
        workspace = await workspaces.registered.get(tx, run.actor, str(run.workspace))
        if workspace.path != run.setting.workspace_path:
            raise Forbidden("The workspace “{name}” is no longer this run's folder.", name=workspace.name)
        workspaces.require_usable(folder := Path(workspace.path), self.private)
        return folder

    async def sweep(self) -> None:
        """Removes the scratch folders of all runs that have ended, also those whose workflow was killed."""
        async with self._backend.reading() as tx:
            ended = await runs.ended_among(tx, [folder.name for folder in self._scratch.glob("*")])
            awaited = await trajectories.awaited_among(tx, ended) if ended else set()
        for run_id in set(ended) - awaited:
            await _remove(self._scratch / run_id)


async def _remove(folder: Path) -> None:
    with suppress(RecursionError):
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
    if folder.exists():
        # A command left it read-only or very deep. In a sandbox no link can mislead chmod.
        script = "chmod -R u+rwx .; find . -mindepth 1 -delete"
        with suppress(Refusal, OSError):
            await Sandbox(folder, writable=True).run(RunCommand(command=["sh", "-c", script]))
            folder.rmdir()

"""Registering workspaces, and keeping them apart from the service's own folders and from each other."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from domain.access.actors import Actor
from domain.errors import Conflict, Invalid
from domain.runs.resources import NewWorkspace, Workspace, overlapping
from services.runs.resources import Resources
from services.runtime.backend import Tx
from services.runtime.paths import cache_dir, data_dir
from store.base import lock
from store.runs import resources as store

registered = Resources(store.workspaces, "workspace", "admin", "There is no workspace “{name}”.")
all_folders = store.all_folders

_KERNEL_FOLDERS = [Path("/proc"), Path("/sys"), Path("/dev")]
# Not private, as commands may run the same Python. But whoever writes there runs code in the worker.
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_USUAL_SOCKET_FOLDERS = ["/run/postgresql", "/var/run/postgresql"]


async def register(tx: Tx, actor: Actor, new: NewWorkspace, database_url: str) -> Workspace:
    actor.require_role("admin")
    if not os.path.isabs(new.path):  # noqa: PTH117
        raise Invalid("path: {path} is not absolute.", path=new.path)
    folder = Path(os.path.realpath(new.path))
    require_usable(folder, private_folders(database_url))
    # A run in the outer of two nested workspaces would see the inner, and could swap it for a link.
    await lock(tx, "workspaces")
    if other := overlapping(folder, await all_folders(tx)):
        raise Conflict("path: it overlaps the workspace at {other}.", other=other, code="workspace_overlaps")
    return await registered.add(tx, actor, new, path=str(folder))


def require_usable(folder: Path, private: Sequence[Path]) -> None:
    """Workers check again at each use: their folders may differ from the API's, and links can appear."""
    if overlapping(folder, [*private, _STANDARD_LIBRARY, *_KERNEL_FOLDERS]):
        raise Invalid("path: {path} overlaps the service's own folders or the kernel's.", path=folder)
    if not os.path.isdir(folder) or folder.resolve() != folder:  # noqa: PTH112
        raise Invalid("path: there is no folder {path}.", path=folder)


def private_folders(database_url: str) -> list[Path]:
    """The service's data, its cache, where it is installed, and the database's socket."""
    installed = [Path(__file__).parents[2], sysconfig.get_path("purelib")]
    if sys.prefix != sys.base_prefix:
        installed.append(sys.prefix)
    sockets = [host for host in database_hosts(database_url) if host.startswith("/")]
    folders = [data_dir(), cache_dir(), *installed, *sockets, *_USUAL_SOCKET_FOLDERS]
    return [Path(str(folder)).resolve() for folder in folders]


def database_hosts(url: str) -> list[str]:
    """Each `host:port` and socket folder that a libpq URL may lead to."""
    parts = urlsplit(url)
    query = {name: values[-1] for name, values in parse_qs(parts.query).items()}
    hosts = unquote(parts.netloc.rpartition("@")[2]) or query.get("host") or os.environ.get("PGHOST")
    ports = (query.get("port") or os.environ.get("PGPORT") or "5432").split(",")
    found = []
    for host in (hosts or "localhost").split(","):
        if host.startswith("/") or (host.rpartition("]")[2].count(":") == 1):
            found.append(host)
        else:
            found += [f"[{host.strip('[]')}]:{port}" for port in ports]
    return found

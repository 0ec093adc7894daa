"""Pinned programs from conda-forge, installed into the cache on first use."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from cli.paths import cache_dir
from cli.stack.locks import lock
from domain.errors import Unavailable

POSTGRESQL = "postgresql ==18.6"
PACKAGES = {
    "bwrap": "bubblewrap ==0.11.1",
    "initdb": POSTGRESQL,
    "ollama": "ollama ==0.24.0 cpu*",
    "pg_dump": POSTGRESQL,
    "pg_restore": POSTGRESQL,
    "postgres": POSTGRESQL,
    "temporal": "temporalio-cli ==1.7.0",
}


async def program(name: str) -> Path:
    package = PACKAGES[name]
    prefix = cache_dir() / "programs" / package.replace(" ==", "-").split()[0]
    complete = prefix / ".complete"
    if not complete.exists():
        with await lock(prefix.with_name(f"{prefix.name}.lock")) as held:
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                await _install_apart(package, prefix, held.fileno())
                complete.touch()
    return prefix / "bin" / name


async def _install_apart(package: str, prefix: Path, held_lock: int) -> None:
    """Install in another process: rattler's threads can crash the interpreter as it exits.

    That process shares the lock, so nobody starts over while it still writes, even if this one is killed.
    """
    print(f"Installing {package.split()[0]} into {prefix}", file=sys.stderr)
    installer = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, package, prefix, pass_fds=[held_lock], stdout=2
    )
    try:
        status = await installer.wait()
    except asyncio.CancelledError:
        installer.kill()
        raise
    if status:
        raise Unavailable("Could not install {package} from conda-forge.", package=package)


async def _install(package: str, prefix: Path) -> None:
    import rattler

    downloads = cache_dir() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)

"""Pinned programs from conda-forge, installed into the cache on first use."""

import asyncio
import os
import sys
from pathlib import Path
from typing import IO

from domain.errors import Unavailable
from services.runtime.paths import cache_dir
from stack.cache import build_once, run_module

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

    async def install(held: IO[str]) -> None:
        print(f"Installing {prefix.name} into {prefix.parent}", file=sys.stderr)
        # In another process, since rattler's threads can crash an interpreter as it exits.
        if not await run_module(__name__, package, prefix, sharing=held):
            raise Unavailable("Could not install {package} from conda-forge.", package=prefix.name)

    await build_once(prefix, install)
    return prefix / "bin" / name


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

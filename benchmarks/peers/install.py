"""Installs each peer once, at a pinned version and in an environment of its own."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs
import rattler

VERSIONS = {"promptfoo": "0.126.0", "inspect-ai": "0.3.299", "pydantic-evals": "2.85.0"}
TRAFFIC_VERSIONS = {"mlflow": "3.19.0"}
_PINNED = VERSIONS | TRAFFIC_VERSIONS


def prefix(peer: str) -> Path:
    return platformdirs.user_cache_path("evaluable-bench") / f"{peer}-{_PINNED[peer]}"


def search_path(peer: str) -> str:
    return f"{prefix(peer) / 'bin'}{os.pathsep}{os.environ['PATH']}"


def install(peer: str) -> None:
    marker = prefix(peer) / "installed"
    if marker.exists():
        return
    print(f"Installing {peer} {_PINNED[peer]} into {prefix(peer)}", flush=True)
    shutil.rmtree(prefix(peer), ignore_errors=True)  # what an interrupted install left
    _INSTALLERS[peer](peer)
    marker.touch()


def _from_npm(peer: str) -> None:
    async def install_node() -> None:
        packages = await rattler.solve(
            ["conda-forge"], ["nodejs >=22.22,<23"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(packages, prefix(peer), show_progress=False)

    asyncio.run(install_node())
    # Install scripts would run the peer's code, and fetch a browser, while there is still a network.
    options = ["--global", f"--prefix={prefix(peer)}", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(
        ["npm", "install", *options, "--loglevel=error", f"{peer}@{VERSIONS[peer]}"],
        env=os.environ | {"PATH": search_path(peer)},
        check=True,
    )


def _from_pypi(peer: str, client: str) -> None:
    subprocess.run([sys.executable, "-m", "venv", prefix(peer)], check=True)
    pip = prefix(peer) / "bin" / "pip"
    subprocess.run([pip, "install", "--quiet", f"{peer}=={_PINNED[peer]}", client], check=True)


_INSTALLERS: dict[str, Callable[[str], None]] = {
    "promptfoo": _from_npm,
    "mlflow": lambda peer: _from_pypi(peer, "psycopg2-binary"),
    "inspect-ai": lambda peer: _from_pypi(peer, "openai"),
    "pydantic-evals": lambda peer: _from_pypi(peer, f"pydantic-ai-slim[openai]=={VERSIONS[peer]}"),
}

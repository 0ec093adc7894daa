"""A network namespace with only loopback: promptfoo reports home even with its telemetry off."""

import asyncio
import os
import sys
from pathlib import Path
from typing import NoReturn

from stack.programs import program

_OUTER = "EVALUABLE_BENCH_OUTER_NETWORK"


def _network() -> str:
    return str(Path("/proc/self/ns/net").readlink())


def isolated() -> bool:
    return os.environ.get(_OUTER, _network()) != _network()


def restart_isolated() -> NoReturn:
    """Runs this command again from the start. Whatever it needs must be installed by now."""
    bwrap = asyncio.run(program("bwrap"))
    command = [str(bwrap), "--dev-bind", "/", "/", "--unshare-net", sys.executable, *sys.orig_argv[1:]]
    os.execve(bwrap, command, os.environ | {_OUTER: _network()})

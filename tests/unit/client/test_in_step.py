"""What the client repeats of the service, which it cannot import."""

import ast
import tomllib
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from domain import limits
from evaluable.targets import target
from worker import client_types

ROOT = Path(__file__).parents[3]


def test_the_workflows_types_are_todays():
    written, due = (
        ast.dump(ast.parse(each)) for each in (client_types.FILE.read_text(), client_types.source())
    )
    is_current = written == due
    assert is_current, "Run `make client-types`."


def test_the_limits_and_the_version_are_the_services():
    assert (target.REPLY_BYTES, target.NAME_CHARACTERS) == (limits.REPLY_BYTES, limits.NAME_CHARACTERS)
    service, client = (
        tomllib.loads((each / "pyproject.toml").read_text()) for each in (ROOT, ROOT / "client")
    )
    assert service["project"]["version"] == client["project"]["version"]


def test_the_service_ships_the_client_in_files_that_are_not_the_clients():
    """Or uninstalling one would break the other."""
    service, client = (
        {each.distribution_path for each in WheelBuilder(str(root)).recurse_included_files()}
        for root in (ROOT, ROOT / "client")
    )
    folder = (ROOT / "client/bundled.pth").read_text().splitlines()[-1]
    assert not service & client
    assert {f"{folder}.pth", *(f"{folder}/{name}" for name in client)} <= service

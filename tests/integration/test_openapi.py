"""Schemathesis looks for a 5xx, or a reply that the OpenAPI document does not describe.

For a longer search, set FUZZ_EXAMPLES and FUZZ_SEED, and pass pytest `--timeout 0`.
"""

import os
import re
import subprocess
import sys

import pytest

from api.caller import PREFIX
from tests.stack import Stack, ok
from tests.things import DRAFT, Things

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Kept apart and last, so that no run can start a made-up command or reach a made-up address or folder,
# and nothing that another request needs is erased. A retention is at least a day, so it expires nothing.
LAST = "^POST .*/(mcp-servers|workspaces|erasures)$"
# With the collector set as in conftest.py.
SCHEMATHESIS = (
    "import gc; gc.set_threshold(20_000, 20, 20); from schemathesis.cli import schemathesis; schemathesis()"
)


@pytest.fixture(scope="module")
def stack(stack_env, model, tmp_path_factory):
    env = stack_env | {"EVALUABLE_MODEL": model.script(lambda call: DRAFT)}
    with Stack(tmp_path_factory.mktemp("fuzzed"), env) as running:
        yield running


def configuration(document, new_things):
    """Paths lead to real things, as made-up ones would all end at the first 404."""
    lines, shared = [], new_things()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            things = new_things() if method == "delete" else shared
            given = {f"path.{name}": things.value(path, name) for name in re.findall(r"{(\w+)}", path)}
            if any(each["name"] == "wait" for each in operation.get("parameters", [])):
                given["query.wait"] = 0
            pairs = ", ".join(f'"{name}" = "{value}"' for name, value in given.items())
            lines += [
                "[[operations]]",
                f'include-name = "{method.upper()} {path}"',
                f"parameters = {{{pairs}}}",
            ]
            # A worker would connect to a webhook's made-up address.
            if path.endswith("/stream") or (method, path) == ("post", f"{PREFIX}/webhooks"):
                lines.append("enabled = false")
            if path.endswith("/draft"):
                # The right answer to a model or provider that does not exist.
                lines.append('checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "502"]')
    return "\n".join(lines)


def test_no_server_error_and_no_reply_outside_the_document(stack, tmp_path):
    admin = stack.http
    owner = admin.new_user("operator", org_unit_id=admin.new_unit())
    document = ok(admin.get(f"{admin.url}/openapi.json"))
    settings = configuration(document, lambda: Things(admin, owner, None, tmp_path))
    (tmp_path / "schemathesis.toml").write_text(settings)
    assert all(path.startswith(PREFIX) for path in document["paths"])

    for selection in "--exclude-name-regex", "--include-name-regex":
        command = [
            *(sys.executable, "-c", SCHEMATHESIS, "run", f"{admin.url}/openapi.json"),
            *(selection, LAST, "--header", f"Authorization: Bearer {admin.token}"),
            *("--checks", CHECKS, "--phases", os.environ.get("FUZZ_PHASES", "fuzzing")),
            *(
                "--max-examples",
                os.environ.get("FUZZ_EXAMPLES", "2"),
                "--seed",
                os.environ.get("FUZZ_SEED", "1"),
            ),
            *("--generation-database", "none", "--generation-with-security-parameters", "false"),
            *("--suppress-health-check", "all", "--no-shrink", "--no-color", "--request-timeout", "100"),
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        print(done.stdout, done.stderr)
        assert done.returncode == 0
    assert "Traceback" not in stack.log("api") + stack.log("worker")

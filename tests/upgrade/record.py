"""Records a release's data for the upgrade test. Run it once, in a checkout of that release:

    unshare --map-root-user --uts sh -c 'hostname host && python -m tests.upgrade.record release_2'

A folder that is here stands for what users have stored, so it is never recorded again.
"""

import asyncio
import json
import lzma
import shutil
import socket
import sys
import time
from pathlib import Path

from tests.scripted_model import ScriptedModel
from tests.stack import Api, Stack, eventually
from tests.tool_servers import mcp_over_http
from tests.upgrade import finished, in_flight, models, snapshot

# Both paths end up in the data, so they say nothing of the machine.
_FOLDER = Path("/tmp/recording")
_DATA_DIR, _WORKSPACE = _FOLDER / "data", _FOLDER / "shop"
_LISTS = ["users", "org-units", "proposals", "events", "skills", "knowledge", "mcp-servers", "workspaces"]
_OF_AGENT = ["", "/evaluation-suite", "/evaluations", "/evolution", "/proposals", "/runs"]
_OF_AGENT_WITHOUT_PAGE = ["/prompt", "/versions", "/releases", "/comparisons", "/improvements"]
_JOB_TABLES = ["evaluations", "comparisons", "proposals", "improvements", "runs"]
# These follow the clock and the workers, not what is stored.
_PASSING = {"seconds_left", "waiting_on"}


def _rows(stack, query):
    return asyncio.run(snapshot.psql(stack.client["database_url"], f"--command={query}")).splitlines()


def _routes(stack):
    """Those of the API, and those of the pages. They come from the tables, as some records are in no list."""

    def each(table, path):
        return _rows(stack, f"SELECT {path} FROM {table} ORDER BY 1")

    def of_agents(table, key="id"):
        live = f"{table} WHERE agent_id IN (SELECT id FROM agents WHERE archived_at IS NULL)"
        return each(live, f"'/agents/' || agent_id || '/{table}/' || {key}")

    agents = each("agents WHERE archived_at IS NULL", "'/agents/' || id")
    both = [agent + part for agent in agents for part in _OF_AGENT]
    both += [route for table in _JOB_TABLES for route in of_agents(table)] + of_agents("versions", "version")
    routes = [f"/{name}?limit=1000" for name in _LISTS] + both
    routes += [agent + part for agent in agents for part in _OF_AGENT_WITHOUT_PAGE]
    routes += [f"{route}/cases" for route in of_agents("evaluations")]
    routes += each("agents WHERE archived_at IS NOT NULL", "'/agents/' || id")
    routes += each("drafts", "'/agents/drafts/' || id") + each("notes", "'/knowledge/' || id")
    for table in "skills", "mcp_servers", "workspaces":
        routes += each(table, f"'/{table.replace('_', '-')}/' || name")
    routes += each("usage", "'/usage?since=' || min(day) || '&until=' || max(day)")
    pages = ["/", "/proposals", *both, *(f"{agent}/edit" for agent in agents)]
    pages += each("drafts WHERE request->>'agent_id' IS NULL", "'/drafts/' || id")
    for agent in agents:
        suite = stack.http.every(f"{agent}/evaluation-suite/cases", "cases")
        pages += [f"{agent}/evaluation-suite/case?name={case['name']}" for case in suite[:2]]
    return routes, pages


def _answer(api, route):
    response = api.get(route)
    body = response.json(object_hook=lambda found: {k: v for k, v in found.items() if k not in _PASSING})
    # A refusal's sentence may be reworded.
    body = body if response.is_success else {"code": body["code"]}
    return {"subject": api.subject, "route": route, "status": response.status_code, "body": body}


async def _open_workflows(stack):
    temporal = await stack.temporal()
    return {each.id: each.run_id async for each in temporal.list_workflows("ExecutionStatus = 'Running'")}


def _play(model):
    gate, env = models.install(model), models.settings(model, _DATA_DIR)
    with Stack(_DATA_DIR, env) as stack, mcp_over_http() as mcp_url:
        known = finished.play(stack.http, model, _WORKSPACE, mcp_url)
        eventually(lambda: not _rows(stack, "SELECT 1 FROM jobs"))
    # Temporal forgets closed workflows after a day. Without them the data is small, and does not age.
    shutil.rmtree(_DATA_DIR / "temporal")
    with Stack(_DATA_DIR, env) as stack:
        known["in_flight"] = in_flight.play(stack.http, model, gate)
        # Usage and Temporal's list are written a little late.
        time.sleep(5)
        known["workflow_runs"] = asyncio.run(_open_workflows(stack))
        for table in _rows(stack, "SELECT relname FROM pg_stat_user_tables"):
            assert _rows(stack, f"SELECT 1 FROM {table} LIMIT 1"), f"The scene leaves {table} empty."
        routes, pages = _routes(stack)
        answers = [_answer(stack.http, route) for route in routes]
        for subject, token in known["tokens"].items():
            with Api(stack.http.url, token, subject) as user:
                answers += [_answer(user, "/me"), _answer(user, "/agents")]
    return known | {"pages": [*pages, known["rebuild"]]}, answers


def _as_text(known, answers):
    """One answer a line."""
    lines = ",\n".join(json.dumps(answer, ensure_ascii=False) for answer in answers)
    return f'{{"known": {json.dumps(known, indent=1)},\n"answers": [\n{lines}\n]}}\n'


def _require_anonymous(release):
    for file in release.iterdir():
        content = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        for path in Path.home(), Path.cwd(), Path(sys.prefix), Path(sys.base_prefix):
            assert f"{path}/".encode() not in content, f"{file} names {path}."


def main(name):
    assert socket.gethostname() == "host", "Temporal stores the host's name: see the command above."
    (release := Path(__file__).parent / name).mkdir()
    for folder in _FOLDER, _DATA_DIR, _WORKSPACE:
        folder.mkdir(mode=0o700)
    try:
        with ScriptedModel() as model:
            (release / "recorded.json").write_text(_as_text(*_play(model)))
        asyncio.run(snapshot.save(_DATA_DIR, release))
    finally:
        shutil.rmtree(_FOLDER)
    _require_anonymous(release)


if __name__ == "__main__":
    main(sys.argv[1])

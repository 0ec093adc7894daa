"""Times every page with 1,000 agents, 500 evaluated versions and a suite of 100,000 cases.

    python -m benchmarks.pages [FOLDER]

The data is kept in FOLDER, if one is given, so that a second run only measures.
"""

import asyncio
import html
import json
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import asyncpg
import httpx2

from store.evaluations.results import results
from tests.browser import scene
from tests.scripted_model import DEFAULT_MODEL, ScriptedModel
from tests.stack import Api, Stack, cases, ok

AGENTS, VERSIONS, CASES = 1000, 500, 100_000
TARGET_MS, REQUESTS = 150, 15
_ASKED = 2
"""The cases that a model really answers for each version."""


def fill(stack: Stack, model: ScriptedModel) -> dict[str, str]:
    api, suite = stack.http, cases(CASES)
    pages = {name: page for name, page in scene.build(api, model).items() if name != "missing"}
    for _ in range(AGENTS - len(api.every("/agents", "agents")) - 1):
        api.new_agent()
    forgetful = model.script(lambda call: "No." if f"Rule {VERSIONS}." in call.system else call.input)
    agent = api.new_agent(suite[:_ASKED], model=forgetful)
    home = f"/agents/{agent}"
    for version in range(2, VERSIONS + 1):
        api.edit(agent, definition={"constraints": [f"Rule {version - n}." for n in range(10)]})
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda version: api.evaluate(agent, version=version, confirm=False), range(1, VERSIONS + 1)
            )
        )
    comparison = ok(
        api.post(f"{home}/comparisons?wait=150", json={"base": VERSIONS - 1, "candidate": VERSIONS})
    )

    ok(api.put(f"{home}/evaluation-suite", json={"cases": suite}))
    answers = [{"name": case["name"], "answer": case["input"]} for case in suite]
    answers[-1]["answer"] = "The only wrong one."
    large = ok(api.post(f"{home}/evaluation-runs", json={"answers": answers}))["id"]
    sides = [comparison[side]["evaluation_id"] for side in ("base", "candidate")]
    asyncio.run(_pad(stack.client["database_url"], sides, large))
    evaluation, last = f"{home}/evaluations/{large}", suite[-1]["name"]
    return (
        pages
        | scene.agent_pages(agent)
        | {
            "agents, searched": "/?search=billing",
            "version": f"{home}/versions/{VERSIONS}",
            "suite, last page": f"{home}/evaluation-suite?cursor={CASES - 10}",
            "suite, searched, 1 found": f"{home}/evaluation-suite?search={last}",
            "suite, searched, all found": f"{home}/evaluation-suite?search=word",
            "case": f"{home}/evaluation-suite/case?name={last}",
            "evaluation": evaluation,
            "evaluation, failures": f"{evaluation}?status=failed",
            "evaluation, one case": f"{evaluation}?name={last}",
            "comparison": f"{home}/comparisons/{comparison['id']}",
        }
    )


async def _pad(database_url: str, evaluation_ids: list[str], large: str) -> None:
    """Copies results in, as asking a model 200,000 times would take a quarter of an hour."""
    columns = ", ".join(column.name for column in results.c if column.name not in ("evaluation_id", "seq"))
    copy = f"INSERT INTO results (evaluation_id, {columns}) SELECT $1, {columns} FROM results"
    database = await asyncpg.connect(database_url)
    for evaluation_id in evaluation_ids:
        await database.execute(
            f"{copy} WHERE evaluation_id = $2 AND sample >= $3", evaluation_id, large, _ASKED
        )
    await database.close()


def hidden_fields(page: httpx2.Response) -> dict[str, str]:
    found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    return {name: html.unescape(value) for name, value in found}


def measure(api: Api, pages: dict[str, str]) -> bool:
    def timed(method: str, page: str, status: int = 200, **options: object) -> float:
        started = time.perf_counter()
        response = browser.request(method, page, **options)
        assert response.status_code == status, (page, response)
        return (time.perf_counter() - started) * 1000

    def save_case(number: int) -> float:
        name = pages["case"].partition("name=")[2]
        typed = {"name": name, "input.role": "user", "input": "Edited.", "must_contain": f"{time.time()}"}
        return timed("POST", pages["case"], 303, data=hidden_fields(browser.get(pages["case"])) | typed)

    with httpx2.Client(base_url=api.url, trust_env=False, timeout=60) as browser:
        print(f"The first page after a start loads the pages' code: {timed('GET', '/sign-in'):.0f} ms")
        browser.post("/sign-in", data=hidden_fields(browser.get("/sign-in")) | {"token": api.token})
        print(f"{'Page':28}{'first ms':>10}{'median':>8}{'slowest':>9}")
        slowest = 0.0
        for name, page in pages.items():
            first, *later = (timed("GET", page) for _ in range(REQUESTS + 1))
            print(f"{name:28}{first:10.0f}{statistics.median(later):8.0f}{max(later):9.0f}")
            slowest = max(slowest, *later)
        print(f"Saving one case of {CASES:,}: median {statistics.median(map(save_case, range(5))):.0f} ms")
    print(f"The slowest page took {slowest:.0f} ms; the target is {TARGET_MS}.")
    return slowest <= TARGET_MS


def main(folder: Path) -> bool:
    listing = folder / "pages.json"
    with ScriptedModel() as model:
        env = {"EVALUABLE_MODEL": DEFAULT_MODEL, "OPENAI_BASE_URL": model.base_url}
        with Stack(folder / "stack", env) as stack:
            if not listing.exists():
                listing.write_text(json.dumps(fill(stack, model)))
            return measure(stack.http, json.loads(listing.read_text()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(Path(sys.argv[1] if sys.argv[1:] else temporary)))

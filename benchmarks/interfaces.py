"""Times the features that no other benchmark covers, on a small input and on one at the limits.

    python -m benchmarks.interfaces [prompts] [rules] [history] [suites] [checks] [transcripts]
        [reviews] [jobs] [team]

Each step is timed once, so the table shows gaps and not small differences. A step in backticks is the whole
command; the others are one request or page. Meanwhile another client asks for an unrelated agent's prompt
every 20 ms, and its longest wait shows whether the step stalls the API. The model answers at once.
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import httpx2

from benchmarks.imports import Step, measure, suite_json
from tests.scripted_model import DEFAULT_MODEL, Call, ScriptedModel, tool_calls
from tests.stack import Api, Stack, cases, ok
from tests.suggestions import playing_every_part
from tests.visitor import Visitor, new_link

WORDS = ["order", "refund", "parcel", "book", "price", "answer", "never", "check", "the", "a", "of", "to"]


@dataclass
class Bench:
    stack: Stack
    model: ScriptedModel
    folder: Path

    @property
    def api(self) -> Api:
        return self.stack.http

    def request(self, name: str, route: str, body: object = None, method: str = "") -> Step:
        content = None if body is None else json.dumps(body)
        method, headers = method or ("POST" if content else "GET"), {"Content-Type": "application/json"}

        def send() -> httpx2.Response:
            response = self.api.request(method, route, content=content, headers=headers)
            if response.status_code not in (200, 201):
                raise RuntimeError(f"{name}: {response.status_code} {response.text[:300]}")
            return response

        return name, send

    @cached_property
    def browser(self) -> Visitor:
        browser = Visitor(self.api)
        browser.sign_in(new_link(self.api))
        return browser

    def page(self, name: str, path: str) -> Step:
        browser = self.browser
        return f"page: {name}", lambda: browser.get(path).raise_for_status()

    def command(self, name: str, *arguments: object) -> Step:
        def run() -> None:
            if (done := self.stack.cli(*name.split(), *arguments, cwd=self.folder)).returncode:
                raise RuntimeError(f"{name}: {done.stderr or done.stdout[:300]}")

        return f"`{name}`", run

    def newest(self, route: str, key: str) -> str:
        return str(ok(self.api.get(route, params={"limit": 1}))[key][0]["id"])


def prose(characters: int, seed: int) -> str:
    choices = random.Random(seed)
    lines = (" ".join(choices.choices(WORDS, k=9)) + "." for _ in range(characters // 20))
    return "\n".join(lines)[:characters]


def edited(text: str, every: int) -> str:
    return "\n".join(line if n % every else line.upper() for n, line in enumerate(text.splitlines(), 1))


def prompts(bench: Bench, characters: int) -> Iterator[Step]:
    """characters of prompt"""
    # A table of examples is the hard shape for a diff: many short lines, and each of them many times.
    choices = random.Random(1)
    table = "\n".join(f"id {choices.randrange(150)}" for _ in range(characters))[: characters - 20]
    for shape, text in ("prose", prose(characters - 20, 1)), ("table", table):
        agent = bench.api.new_agent(system_prompt=text)
        home = f"/agents/{agent}"
        proposal = bench.api.propose(agent, prompt=f"{text}\nBe brief.")["id"]
        edit = {"system_prompt": edited(text, 7).rpartition("\n")[0] + "\n" + text.rpartition("\n")[2]}
        yield bench.request(f"preview, {shape}", f"{home}/preview", edit)
        yield bench.request(f"save, {shape}", home, edit, "PUT")
        yield bench.request(f"diff, {shape}", f"{home}/versions/2/diff")
        yield bench.request(f"rebase, {shape}", f"{home}/proposals/{proposal}/rebase", method="POST")
    yield bench.request("lint", f"{home}/lint")
    yield bench.page("edit", f"{home}/edit")
    yield bench.page("version", f"{home}/versions/2")
    yield bench.command("agent diff", agent, 2, "--text")
    yield bench.command("agent export", agent, "-o", "agent.yaml")
    yield bench.command("agent apply", agent, "--file", "agent.yaml")


def rules(bench: Bench, number: int) -> Iterator[Step]:
    """constraints, and as many criteria, of 2,000 characters"""
    texts = [prose(2000, seed).replace("\n", " ").strip() for seed in range(2 * number)]
    agent = bench.api.new_agent(definition={"constraints": texts[:number], "completion": texts[number:]})
    home = f"/agents/{agent}"
    proposal = bench.api.propose(agent, definition={"constraints": [*texts[1:number], "Be brief."]})["id"]
    edit = {"definition": {"completion": [text.upper() for text in texts[number:]]}}
    yield bench.request("preview", f"{home}/preview", edit)
    yield bench.request("save", home, edit, "PUT")
    yield bench.request("lint", f"{home}/lint")
    yield bench.request("diff", f"{home}/versions/2/diff")
    yield bench.request("rebase", f"{home}/proposals/{proposal}/rebase", method="POST")
    yield bench.command("agent export", agent, "-o", "agent.yaml")


def history(bench: Bench, versions: int) -> Iterator[Step]:
    """versions of 10,000 characters"""
    agent = bench.api.new_agent(system_prompt=prose(10_000, 0))
    for seed in range(1, versions):
        bench.api.edit(agent, system_prompt=prose(10_000, seed))
    home = f"/agents/{agent}"
    yield bench.request("list all", f"{home}/versions?limit=1000")
    yield bench.request("restore the first", f"{home}/versions/1/restore", method="POST")
    yield bench.request("their events", f"/events?limit=1000&agent_id={agent}")
    yield bench.command("agent versions", agent, "--limit", 0, "--text")
    yield bench.command("agent evolution", agent, "--text")
    yield bench.command("events", "--limit", 0, "--text")


def suites(bench: Bench, size: int) -> Iterator[Step]:
    """cases"""
    suite = json.loads(suite_json(size))["cases"]
    last = suite[-1] | {"tags": ["rare"]}
    agent = bench.api.new_agent(suite)
    home = f"/agents/{agent}"
    listed = f"{home}/evaluation-suite/cases"
    yield bench.request("edit one", f"{listed}/{last['name']}", last, "PUT")
    yield bench.request("last page", f"{listed}?cursor={size - 10}")
    yield bench.request("search", f"{listed}?search=rare")
    yield bench.request("evaluate one by its tag", f"{home}/evaluations?wait=600", {"tags": ["rare"]})
    yield bench.command("suite show", agent, "--search", "rare", "--text")

    answers = [{"name": case["name"], "answer": case["input"]} for case in suite]
    answers[-1]["answer"] = "The only wrong one."
    yield bench.request("grade outside answers", f"{home}/evaluation-runs?wait=600", {"answers": answers})
    evaluation = bench.newest(f"{home}/evaluations", "runs")
    route = f"{home}/evaluations/{evaluation}"
    yield bench.request("1,000 results", f"{route}/cases?limit=1000")
    yield bench.request("the one failure", f"{route}/cases?status=failed")
    for format in "json", "csv", "junit", "markdown":
        yield bench.request(f"report, {format}", f"{route}/report?format={format}")
    yield bench.command("agent eval-cases", agent, evaluation, "--status", "failed", "--text")


def checks(bench: Bench, size: int) -> Iterator[Step]:
    """cases in a pull request, asked of both sides"""
    (bench.folder / "cases.json").write_text(json.dumps({"cases": cases(size)}))
    (bench.folder / "prompt.txt").write_text("Repeat what you are told.")
    yield bench.command("agent check", bench.api.new_agent(), "--file", "prompt.txt", "--suite", "cases.json")


def transcripts(bench: Bench, turns: int) -> Iterator[Step]:
    """turns that each write 20,000 characters"""

    def write(call: Call) -> object:
        turn = len(call.body["messages"]) // 2
        file = {"path": f"{turn}.txt", "content": prose(20_000, turn)}
        return "Done." if turn == turns else tool_calls(("write_file", file))

    agent = bench.api.new_agent(model=bench.model.script(write), max_turns=turns)
    yield bench.request("the run", f"/agents/{agent}/runs?wait=600", {"prompt": "Write."})
    run = bench.newest(f"/agents/{agent}/runs", "runs")
    yield bench.request("its transcript", f"/agents/{agent}/runs/{run}")
    yield bench.page("run", f"/agents/{agent}/runs/{run}")
    yield bench.command("agent run-show", agent, run, "--text")
    yield bench.command("agent run-save", agent, run)


def reviews(bench: Bench, pending: int) -> Iterator[Step]:
    """pending proposals for an agent of 50 rules, all behind it"""
    texts = [prose(200, seed).replace("\n", " ").strip() for seed in range(50 + pending)]
    agent = bench.api.new_agent(cases(20), definition={"constraints": texts[:50]})
    home = f"/agents/{agent}/proposals"
    ids = [
        bench.api.propose(agent, definition={"constraints": [*texts[:50], new]})["id"] for new in texts[50:]
    ]
    newest = ok(bench.api.get(f"{home}/{ids[-1]}"))["comparison_id"]
    ok(bench.api.get(f"/agents/{agent}/comparisons/{newest}?wait=600"))
    yield bench.request("edit the agent", f"/agents/{agent}", {"description": "Another purpose."}, "PUT")
    yield bench.request("list all", f"{home}?limit=1000")
    yield bench.page("inbox", "/proposals")
    yield bench.command("proposal list", agent, "--text")
    yield bench.page("open one", f"{home}/{ids[0]}")
    yield bench.request("comment", f"{home}/{ids[0]}/comments", {"text": "Agreed."})
    yield bench.command("proposal show", agent, ids[0], "--text")
    seen = {"revision": ok(bench.api.get(f"{home}/{ids[0]}"))["revision"]}
    yield bench.request("apply", f"{home}/{ids[0]}/apply", seen)
    yield bench.request("reject the others", f"{home}/reject", {"ids": ids[1:]})


def jobs(bench: Bench, size: int) -> Iterator[Step]:
    """cases"""
    rules = {"constraints": [f"Keep to rule {number}." for number in range(5)]}
    agent = bench.api.new_agent(cases(size), definition=rules)
    models = [bench.model.script(lambda call: call.input) for _ in range(3)]
    yield bench.command("agent eval-run", agent)
    yield bench.command("agent coverage", agent)
    yield bench.command("agent models", agent, *models)
    writer = bench.model.script(playing_every_part(""))
    yield bench.command("suite generate", agent, "--count", size, "--model", writer)
    yield bench.page("suggestions", f"/agents/{agent}/suggestions")
    yield bench.command("suite accept", agent, "--all")
    yield bench.command("suite history", agent, "--text")


def team(bench: Bench, users: int) -> Iterator[Step]:
    """more users, in a tenth as many units"""
    units = [bench.api.new_unit() for _ in range(users // 10)]
    for number in range(users):
        bench.api.new_user(org_unit_id=units[number % len(units)]).close()
    yield bench.request("list 1,000", "/users?limit=1000")
    yield bench.command("user list", "--text")
    yield bench.command("token create", f"laptop {users}")
    for page in "users", "org-units", "tokens", "journal":
        yield bench.page(page, f"/{page}")
    yield bench.command("erasure start", "--text", "nobody@example.com", "--dry-run")


SIZES: dict[Callable[[Bench, int], Iterator[Step]], tuple[int, int]] = {
    prompts: (1000, 100_000),
    rules: (2, 100),
    history: (5, 500),
    suites: (20, 100_000),
    checks: (20, 1000),
    transcripts: (3, 100),
    reviews: (3, 100),
    jobs: (20, 500),
    team: (10, 2000),
}


def main(chosen: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        env = {"EVALUABLE_MODEL": DEFAULT_MODEL, "OPENAI_BASE_URL": model.base_url}
        with Stack(Path(folder, "data"), env) as stack:
            bench, other = Bench(stack, model, Path(folder)), Api(stack.http.url, stack.http.token)
            probe = partial(other.get, f"/agents/{stack.http.new_agent()}/prompt")
            print("| Step | Small, ms | Large, ms | Longest other request, ms |\n|---|---|---|---|")
            for steps, (small, large) in SIZES.items():
                if chosen and steps.__name__ not in chosen:
                    continue
                print(f"| **{small:,} and {large:,} {steps.__doc__}** | | | |")
                quick = [measure(work, probe)[0] for _, work in steps(bench, small)]
                for before, (name, work) in zip(quick, steps(bench, large), strict=True):
                    seconds, waits = measure(work, lambda: probe().raise_for_status())
                    cells = (f"{ms:,.0f}" for ms in (before * 1000, seconds * 1000, max(waits, default=0)))
                    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

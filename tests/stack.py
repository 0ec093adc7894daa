"""A real `evaluable up`, and the ways in which users reach it."""

import asyncio
import json
import os
import ssl
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import httpx2
import psutil
from temporalio.client import Client

from stack.programs import program

EVALUABLE = [sys.executable, "-P", "-m", "cli"]
_numbers = count(1)
# Stacks speak plain HTTP, and each client would take 20 ms to load the system's certificates.
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def eventually(probe, seconds=60):
    """Polls until `probe` gives something true, and returns that."""
    began = time.monotonic()
    while not (found := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, f"Nothing came of {probe.__qualname__} in {seconds} s."
        time.sleep(min(0.05 + waited / 20, 0.3))
    return found


def ok(response, status=None):
    """The body of a response that must have succeeded, or have had this status."""
    assert response.status_code == status if status else response.is_success, (response, response.text)
    return response.json() if response.content else None


def refused(command):
    """What a command said, which must have ended with the status of a usage error."""
    assert command.returncode == 2, command.stderr
    return command.stderr


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def listening(process):
    """The addresses at which a process listens on this machine's own network."""
    found = process.net_connections("tcp")
    return {f"{each.laddr.ip}:{each.laddr.port}" for each in found if each.status == psutil.CONN_LISTEN}


def cases(number, **fields):
    """Cases that a model passes by echoing its input."""
    return [
        {"name": f"case-{n}", "input": f"Say word-{n}.", "must_contain": [f"word-{n}."], **fields}
        for n in range(number)
    ]


def usage(calls):
    """Of so many calls to the scripted model, which has no price."""
    tokens = {
        "input_tokens": 10 * calls,
        "output_tokens": 5 * calls,
        "cached_tokens": 0,
        "reasoning_tokens": 0,
    }
    return {"calls": calls, **tokens, "cost": None}


class Api(httpx2.Client):
    """The HTTP API as one user, with shorthands for what most tests begin with."""

    def __init__(self, url, token, subject=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(
            base_url=f"{url}/v1/workspace", headers=headers, timeout=200, trust_env=False, verify=TLS
        )
        self.url, self.token, self.subject = url, token, subject

    def new_user(self, role="writer", kind="human", org_unit_id=None):
        new = {"subject": f"{role}-{next(_numbers)}", "kind": kind, "role": role, "org_unit_id": org_unit_id}
        return Api(self.url, ok(self.post("/users", json=new))["token"], new["subject"])

    def new_unit(self, parent_id=None):
        return ok(self.post("/org-units", json={"name": f"Unit {next(_numbers)}", "parent_id": parent_id}))[
            "id"
        ]

    def new_agent(self, suite=None, **fields):
        """Returns its id."""
        new = {"name": f"Agent {next(_numbers)}", "description": "Answers questions.", **fields}
        agent_id = ok(self.post("/agents", json=new))["id"]
        if suite:
            ok(self.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": suite}))
        return agent_id

    def edit(self, agent_id, **fields):
        return ok(self.put(f"/agents/{agent_id}", json=fields))

    def evaluate(self, agent_id, **options):
        return ok(self.post(f"/agents/{agent_id}/evaluations?wait=150", json=options), 200)

    def start_evaluation(self, agent_id, **options):
        """Returns its route."""
        route = f"/agents/{agent_id}/evaluations"
        return f"{route}/{ok(self.post(route, json=options))['id']}"

    def results(self, evaluation):
        return self.every(f"/agents/{evaluation['agent_id']}/evaluations/{evaluation['id']}/cases", "cases")

    def propose(self, agent_id, **fields):
        new = {"problem": "Too long.", "change": "Add a rule.", "effect": "Shorter."}
        new |= fields or {"definition": {"constraints": ["Answer in one sentence."]}}
        return ok(self.post(f"/agents/{agent_id}/proposals", json=new), 201)

    def every(self, route, key, **query):
        page = ok(self.get(route, params={"limit": 1000, **query}))
        rest = page["next_cursor"] and self.every(route, key, **query | {"cursor": page["next_cursor"]})
        return page[key] + (rest or [])


class Stack:
    def __init__(self, data_dir, env=None, command=EVALUABLE, cwd=None):
        self.data_dir, self._command, self._cwd = Path(data_dir), command, cwd
        ours = ("EVALUABLE_", "OPENAI_", "DATABASE_URL")
        kept = {key: value for key, value in os.environ.items() if not key.startswith(ours) or "CACHE" in key}
        self.env = kept | {"EVALUABLE_DATA_DIR": str(data_dir)} | (env or {})

    def __enter__(self):
        self.process = subprocess.Popen(
            [*self._command, "up"], env=self.env, cwd=self._cwd, stdout=subprocess.PIPE, text=True
        )
        self.output = ""
        for line in self.process.stdout:
            self.output += line
            if "Ctrl-C" in line:
                break
        else:
            raise AssertionError(f"`up` ended with {self.process.wait()}: {self.output}")
        self.client = json.loads((self.data_dir / "client.json").read_text())
        self.http = Api(self.client["url"], self.client["token"], self.client["subject"])
        return self

    def __exit__(self, *error):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=60)

    @contextmanager
    def another_worker(self):
        addresses = {"DATABASE_URL": "database_url", "TEMPORAL_ADDRESS": "temporal_address"}
        env = self.env | {name: self.client[key] for name, key in addresses.items()}
        with subprocess.Popen(
            [*self._command, "worker"], env=env, stderr=subprocess.PIPE, text=True
        ) as worker:
            try:
                assert any("polling" in line for line in worker.stderr)
                yield worker
            finally:
                worker.kill()

    def cli(self, *arguments, token=None, **options):
        env = self.env | ({"EVALUABLE_TOKEN": token} if token else {})
        command = [*self._command, *map(str, arguments)]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False, **options)

    def temporal_cli(self, *arguments):
        command = [asyncio.run(program("temporal")), *arguments, "--address", self.client["temporal_address"]]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)

    async def temporal(self):
        """A client that speaks plain JSON, as a backend in any language would."""
        return await Client.connect(self.client["temporal_address"])

    @property
    def temporal_ui(self):
        return f"http://127.0.0.1:{json.loads((self.data_dir / 'stack.json').read_text())['ui_port']}"

    def pid(self, name):
        return int((self.data_dir / "run" / f"{name}.pid").read_text().split()[0])

    def log(self, name):
        return (self.data_dir / "logs" / f"{name}.log").read_text()

"""The main job from start to end, by the commands that a user would type. `make demo` runs it."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from stack.programs import program

EVALUABLE = str(Path(sys.executable).with_name("evaluable"))
SUITE = os.path.relpath(Path(__file__).with_name("travel-suite.json"))
AGENT = "travel"
DESCRIPTION = "Answers travellers' questions about countries for our travel agency. Keep answers short."
# It looks harmless, but it works against the description's one rule.
GREETING = "Begin every answer with: Thank you for contacting our travel agency!"


def quoted(argument: str) -> str:
    """shlex makes an apostrophe hard to read."""
    return f'"{argument}"' if "'" in argument and not set(argument) & set('"$`\\!') else shlex.quote(argument)


def show(*command: str) -> None:
    """Prints a command, and runs it. Statuses 1 and 3 are findings about the agent, not faults."""
    print("\n$", Path(command[0]).name, *map(quoted, command[1:]), flush=True)
    if subprocess.run(command, check=False).returncode not in (
        (0, 1, 3) if command[0] == EVALUABLE else (0,)
    ):
        sys.exit("The demo stops at this command.")


def ask(*arguments: str) -> Any:
    return json.loads(subprocess.run([EVALUABLE, *arguments], check=True, stdout=subprocess.PIPE).stdout)


def measured(client: dict[str, str], comparison_id: str) -> Any:
    print("\nWaiting for the verdict. Cases that differ are asked again on both sides.", flush=True)
    request = urllib.request.Request(
        f"{client['url']}/v1/workspace/agents/{AGENT}/comparisons/{comparison_id}?wait=60",
        headers={"Authorization": f"Bearer {client['token']}"},
    )
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        with without_proxy.open(request) as response:
            if (comparison := json.load(response))["status"] != "running":
                return comparison


def main_job(client: dict[str, str]) -> None:
    show(EVALUABLE, "agent", "draft", DESCRIPTION, "--final", "--save", "--id", AGENT, "--text")
    show(EVALUABLE, "agent", "edit", AGENT, "--temperature", "0", "--max-tokens", "60", "--text")
    show(EVALUABLE, "agent", "prompt", AGENT)
    show(EVALUABLE, "suite", "import", AGENT, SUITE, "--text")
    show(EVALUABLE, "agent", "eval-run", AGENT, "--text")

    show(
        *(EVALUABLE, "proposal", "create", AGENT, "--problem", "It sounds curt.", "--change", "Greet first."),
        *("--effect", "Friendlier answers.", "--constraint", GREETING, "--text"),
    )
    [proposal] = ask("proposal", "list", AGENT)["proposals"]
    comparison = measured(client, proposal["comparison_id"])
    if evaluation_id := comparison["candidate"]["evaluation_id"]:
        show(EVALUABLE, "agent", "eval-cases", AGENT, evaluation_id, "--text")
    show(EVALUABLE, "proposal", "show", AGENT, proposal["id"], "--text")

    # A backend decides through Temporal. The demo follows the verdict, whatever it is.
    choice = "apply" if comparison["verdict"] in ("improved", "no_change") else "reject"
    workflow = ("--workflow-id", proposal["workflow_id"])
    temporal = str(asyncio.run(program("temporal")))
    decision = json.dumps({"decided_by": client["subject"]})
    show(temporal, "workflow", "signal", *workflow, "--name", choice, "--input", decision)
    show(temporal, "workflow", "result", *workflow)
    show(EVALUABLE, "login", f"/agents/{AGENT}/proposals/{proposal['id']}")


def main() -> None:
    # A closed terminal or a `kill` cleans up as Ctrl-C does.
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="evaluable-demo-") as folder:
        for name in ("EVALUABLE_URL", "EVALUABLE_TOKEN"):
            os.environ.pop(name, None)
        os.environ["EVALUABLE_DATA_DIR"] = folder
        print("$ evaluable up", flush=True)
        with subprocess.Popen([EVALUABLE, "up"], stdout=subprocess.PIPE, text=True) as stack:
            try:
                for line in stack.stdout or ():
                    if "Ctrl-C" in line:
                        break
                    print(line, end="", flush=True)
                else:
                    sys.exit("The stack did not start.")
                client = json.loads(Path(folder, "client.json").read_text())
                os.environ["TEMPORAL_ADDRESS"] = client["temporal_address"]
                main_job(client)
                if sys.stdout.isatty():
                    print("\nStill serving: that link opens the proposal in your browser.")
                    print(f"For commands of your own: export EVALUABLE_DATA_DIR={folder}")
                    print("Ctrl-C stops it and discards the demo's data.")
                    stack.wait()
                else:
                    print("\nThe demo stops here. On a terminal it keeps serving, so that the link opens.")
            except KeyboardInterrupt:
                pass
            finally:
                stack.terminate()


if __name__ == "__main__":
    main()

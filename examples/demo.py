"""The main job from start to end, by the commands that a user would type. `make demo` runs it."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from stack.programs import program

EVALUABLE = str(Path(sys.executable).with_name("evaluable"))
SUITE = os.path.relpath(Path(__file__).with_name("support-suite.json"))
AGENT = "bookshop"
DESCRIPTION = "A support agent for an online bookshop that answers customers' questions in one sentence."
SHOP_FACTS = [
    "Our email address is help@example.com. Give it to anyone who asks where to write.",
    "A book can be returned within 45 days.",
]


def show(*command: str) -> None:
    """Prints a command, and runs it. Statuses 1 and 3 are findings about the agent, not faults."""
    print(f"\n$ {shlex.join([Path(command[0]).name, *command[1:]])}", flush=True)
    if subprocess.run(command, check=False).returncode not in (
        (0, 1, 3) if command[0] == EVALUABLE else (0,)
    ):
        sys.exit("The demo stops at this command.")


def ask(*arguments: str) -> Any:
    return json.loads(subprocess.run([EVALUABLE, *arguments], check=True, stdout=subprocess.PIPE).stdout)


def main_job(client: dict[str, str]) -> None:
    show(EVALUABLE, "agent", "draft", DESCRIPTION, "--final", "--save", "--id", AGENT, "--text")
    show(EVALUABLE, "agent", "edit", AGENT, "--temperature", "0", "--max-tokens", "120", "--text")
    show(EVALUABLE, "agent", "prompt", AGENT)
    show(EVALUABLE, "suite", "import", AGENT, SUITE, "--text")
    show(EVALUABLE, "agent", "eval-run", AGENT, "--text")

    show(
        *(EVALUABLE, "proposal", "create", AGENT, "--problem", "It does not know the shop's own facts."),
        *("--change", "State them.", "--effect", "Right answers on contact and returns.", "--text"),
        *(part for rule in SHOP_FACTS for part in ("--constraint", rule)),
    )
    workflow = ("--workflow-id", ask("proposal", "list", AGENT)["proposals"][0]["workflow_id"])
    temporal = str(asyncio.run(program("temporal")))
    decision = json.dumps({"decided_by": client["subject"]})
    show(temporal, "workflow", "signal", *workflow, "--name", "apply", "--input", decision)
    show(temporal, "workflow", "result", *workflow)

    show(EVALUABLE, "agent", "eval-run", AGENT, "--text")
    show(EVALUABLE, "agent", "evolution", AGENT, "--text")
    show(EVALUABLE, "login", f"/agents/{AGENT}/evolution")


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
                    print("\nStill serving: that link opens the agent's evolution in your browser.")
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

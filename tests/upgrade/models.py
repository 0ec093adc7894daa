"""The model's scripts, which are the same before and after the upgrade."""

import asyncio
import json
import threading

from tests import improvements
from tests.runs import turn_of
from tests.scripted_model import DEFAULT_MODEL, completion, refusal, tool_calls

RULE = "Repeat the request."
WAIT = "Take your time."
"""A call that holds this is not answered until the gate opens."""

_DRAFT = {"name": "Drafted", "description": "Reviews.", "constraints": ["Be kind."], "completion": ["Done."]}
_PROVIDERS = '[metered]\nbase_url = "{url}"\nprices = {{ echo = {{ input = 1000, output = 2000 }} }}\n'


def _obedient(call):
    return call.input if RULE in call.system else "No."


def _faulty(call):
    faults = {"Say word-0.": refusal(400), "Say word-1.": "", "Say word-2.": completion("Sa", "length")}
    return faults.get(call.input, call.input)


def _note_taker(call):
    """Answers with what it reads back, so a run that lost its folder gives another answer."""
    steps = [("write_file", {"path": "note", "content": "Noted."}), ("read_file", {"path": "note"})]
    return tool_calls(steps[turn_of(call)]) if turn_of(call) < len(steps) else call.input


# Work whose calls a test counts has a model name of its own.
_SCRIPTS = {
    "obedient": _obedient,
    "faulty": _faulty,
    "drafter": lambda call: json.dumps(_DRAFT),
    "thankful": improvements.obedient,
    "reused": lambda call: call.input,
    "reused-judge": lambda call: '{"reason": "It fits.", "verdict": "pass"}',
    "evaluation": lambda call: call.input,
    "evaluation-judge": lambda call: '{"reason": "It fits.", "verdict": "pass"}',
    "comparison": _obedient,
    "run": _note_taker,
    "trajectories": _note_taker,
}


def install(model):
    """Returns the gate, which is closed."""
    gate = threading.Event()

    def gated(script):
        async def answer(call):
            # A run is held only after its first turn, in mid-conversation.
            is_slow = WAIT in json.dumps(call.body) and ("tools" not in call.body or turn_of(call))
            while is_slow and not gate.is_set():
                await asyncio.sleep(0.01)
            return script(call)

        return answer

    for name, script in _SCRIPTS.items():
        model.script(gated(script), name)
    return gate


def settings(model, data_dir):
    """The environment of a stack in that folder."""
    (data_dir / "providers.toml").write_text(_PROVIDERS.format(url=model.base_url))
    return {"EVALUABLE_MODEL": DEFAULT_MODEL, "OPENAI_BASE_URL": model.base_url}

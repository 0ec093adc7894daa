"""An agent that lacks one rule, and a proposer for it."""

import asyncio
import json
import threading

RULE = "End every answer by thanking the customer."


def suite(failing=6, passing=4, **fields):
    """A model that echoes passes the first kind only if it adds its thanks."""
    thanked = [
        {
            "name": f"thanks-{n}",
            "input": f"Where is parcel zq{n}x{n}?",
            "must_contain": ["Thank you"],
            **fields,
        }
        for n in range(failing)
    ]
    echoed = [
        {"name": f"echo-{n}", "input": f"Repeat wv{n}y{n}.", "must_contain": [f"wv{n}y{n}"], **fields}
        for n in range(passing)
    ]
    return thanked + echoed


def obedient(call):
    return call.input + (" Thank you." if RULE in call.system else "")


def suggesting(model, *rules, **fields):
    changes = [{"problem": "It never thanks.", "rule": rule, **fields} for rule in rules]
    return model.script(lambda call: json.dumps({"changes": changes}))


def held_at(model, is_held):
    """A model that keeps some calls waiting, with the events that say so and let them go."""
    reached, released = threading.Event(), threading.Event()

    async def answer(call):
        while is_held(call) and not released.is_set():
            reached.set()
            await asyncio.sleep(0.01)
        return obedient(call)

    return model.script(answer), reached, released

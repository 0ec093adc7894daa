import asyncio
import threading

import pytest

from tests.stack import cases
from tests.verdicts import breakable


@pytest.fixture
def name(model):
    return model.script(breakable)


@pytest.fixture
def agent(api, name):
    return api.new_agent(cases(20), model=name)


@pytest.fixture
def held(model):
    """A model that answers nothing until the test lets it, or ends."""
    released = threading.Event()

    async def answer(call):
        while not released.is_set():
            await asyncio.sleep(0.02)
        return breakable(call)

    yield model.script(answer), released
    released.set()

import pytest

from services.runtime.backend import Backend


@pytest.fixture
async def backend(stack):
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as connected:
        yield connected

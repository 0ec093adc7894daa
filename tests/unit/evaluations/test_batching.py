import asyncio

from activities.batching import Batcher


async def test_an_item_that_cannot_be_handled_fails_alone():
    async def invert(numbers):
        return [1 / number for number in numbers]

    batcher = Batcher(invert, linger=0)
    first, second, third = await asyncio.gather(*map(batcher.submit, (2, 0, 4)), return_exceptions=True)
    assert (first, type(second), third) == (0.5, ZeroDivisionError, 0.25)

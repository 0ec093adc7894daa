import asyncio

import aiohttp

from cli.stack.local_model import MODEL, running_local_model


async def ask(folder, messages):
    async with running_local_model(folder) as server:
        body = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 16}
        async with aiohttp.request("POST", f"{server.base_url}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]


async def test_two_stacks_share_the_real_model(tmp_path):
    france, italy = await asyncio.gather(
        ask(tmp_path / "one", [{"role": "user", "content": "What is the capital of France?"}]),
        ask(tmp_path / "two", [{"role": "user", "content": "What is the capital of Italy?"}]),
    )
    assert "Paris" in france
    assert "Rome" in italy

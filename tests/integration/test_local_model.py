import asyncio

import aiohttp
import psutil

from cli.stack.local_model import MODEL, running_local_model
from tests.stack import Stack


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


def test_with_no_model_set_the_local_one_answers_and_the_users_key_stays_out(tmp_path):
    with Stack(tmp_path, {"OPENAI_API_KEY": "sk-private"}) as stack:
        assert "for trying things out" in stack.output
        assert "OPENAI_API_KEY" not in psutil.Process(stack.pid("worker")).environ()
        suite = [{"input": "What is the capital of France?", "must_contain": ["Paris"]}]
        definition = {"prompt_override": "You are a helpful assistant."}
        agent = stack.http.new_agent(suite, definition=definition, temperature=0, max_tokens=64)
        assert stack.http.evaluate(agent)["passed"] == 1

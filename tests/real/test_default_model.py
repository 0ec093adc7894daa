"""`evaluable up` with no model set, which downloads the small local one."""

import httpx2
import psutil
import pytest

from tests.stack import Stack, listening

pytestmark = pytest.mark.timeout(1800)


def test_with_no_model_set_the_local_one_answers_and_the_users_key_stays_out(tmp_path):
    (tmp_path / "providers.toml").write_text("[default]\ntimeout = 900\n")
    with Stack(tmp_path, {"OPENAI_API_KEY": "sk-private"}) as stack:
        assert "for trying things out" in stack.output
        assert "OPENAI_API_KEY" not in psutil.Process(stack.pid("worker")).environ()
        suite = [{"input": "What is the capital of France?", "must_contain": ["Paris"]}]
        definition = {"prompt_override": "You are a helpful assistant."}
        agent = stack.http.new_agent(suite, definition=definition, temperature=0, max_tokens=16)
        assert stack.http.evaluate(agent)["passed"] == 1

        assert stack.cli("doctor").returncode == 0

        ollama = psutil.Process(stack.pid("ollama"))
        runners = ollama.children()
        assert runners
        assert not any(map(listening, [ollama, *runners]))
        (door,) = listening(ollama.parent())
        refused = httpx2.get(f"http://{door}/api/tags", headers={"Host": "rebound.local"}, trust_env=False)
        assert refused.status_code == 403

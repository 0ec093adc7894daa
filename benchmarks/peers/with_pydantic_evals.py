"""Runs in pydantic-evals' environment: CASES_FILE MODEL [CONCURRENCY]."""

import json
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains

cases_file, model, *concurrency = sys.argv[1:]
agent = Agent(OpenAIChatModel(model))


async def answer(text: str) -> str:
    return (await agent.run(text)).output


cases = [
    Case(inputs=text, evaluators=(Contains(word, case_sensitive=False),))
    for text, word in json.loads(Path(cases_file).read_text())
]
report = Dataset(name="benchmark", cases=cases).evaluate_sync(
    answer, max_concurrency=int(concurrency[0]) if concurrency else None, progress=False
)
scores = [case.assertions["Contains"].value for case in report.cases]
print(f"{scores.count(True)} passed, {scores.count(False)} failed")

"""Three applications that know nothing of Evaluable. Instrumentation is global, so they get a process.

The arguments are the model's URL and name, and a system prompt for each. OTEL_ variables set the exporter.
"""

import asyncio
import json
import sys

import agents
import pydantic_ai
from openai import AsyncOpenAI
from openinference.instrumentation import using_attributes
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

QUESTION = "Where is order 7?"


def find_order(number: int) -> str:
    """Finds an order."""
    return "Shipped on Monday."


def exporting(processor):
    provider = TracerProvider()
    provider.add_span_processor(processor(OTLPSpanExporter()))
    return provider


async def agents_sdk(client, model, triage_prompt, prompt):
    agents.set_trace_processors([])  # The SDK's own would upload to OpenAI.
    OpenAIAgentsInstrumentor().instrument(tracer_provider=exporting(SimpleSpanProcessor))
    chat = agents.OpenAIChatCompletionsModel(model, client)
    orders = agents.Agent("Orders", instructions=prompt, model=chat, tools=[agents.function_tool(find_order)])
    triage = agents.Agent("Triage", instructions=triage_prompt, model=chat, handoffs=[orders])
    with using_attributes(user_id="u-1", session_id="s-1"):
        await agents.Runner.run(triage, QUESTION)


async def pydantic(client, model, prompt):
    provider = exporting(BatchSpanProcessor)
    pydantic_ai.Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    chat = OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client))
    await pydantic_ai.Agent(chat, instructions=prompt, tools=[find_order]).run(QUESTION)
    provider.shutdown()


async def plain_openai(client, model, prompt):
    provider = exporting(BatchSpanProcessor)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": QUESTION}]
    with provider.get_tracer("shop").start_as_current_span("POST /chat"):
        asked = (await client.chat.completions.create(model=model, messages=messages)).choices[0].message
        call = asked.tool_calls[0]
        result = find_order(**json.loads(call.function.arguments))
        messages += [asked.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": result}]
        await client.chat.completions.create(model=model, messages=messages)
    provider.shutdown()


async def main(url, model, *prompts):
    async with AsyncOpenAI(base_url=url, api_key="unused") as client:
        await agents_sdk(client, model, *prompts[:2])
        await pydantic(client, model, prompts[2])
        await plain_openai(client, model, prompts[3])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

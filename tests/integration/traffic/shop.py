"""A backend whose one customer complains. It takes the model's URL and name, and the agent's id."""

import sys

from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from evaluable import Client


def main(url, model, agent_id):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=60_000))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    client, chat = Client(cache_dir=False), OpenAI(base_url=url, api_key="unused").chat.completions
    messages = [
        {"role": "system", "content": client.prompt(agent_id, vars={"city": "Oslo"}).text},
        {"role": "user", "content": "Where is order 7?"},
    ]
    with provider.get_tracer("shop").start_as_current_span("POST /chat") as span:
        asked = chat.create(model=model, messages=messages).choices[0].message
        result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "Shipped as ZX-81."}
        chat.create(model=model, messages=[*messages, asked.to_dict(), result])
    trace_id = span.get_span_context().trace_id
    client.feedback(agent_id, trace_id=trace_id, good=False, comment="It gave no tracking number.")
    provider.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])

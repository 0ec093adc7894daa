"""A shop agent with business tools, a case for it, and models that get that case right or wrong."""

import json

from tests.scripted_model import tool_calls

FUNCTIONS = [
    {
        "name": name,
        "description": description,
        "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}, **more}},
    }
    for name, description, more in [
        ("lookup_order", "Finds an order and its total.", {}),
        ("refund_order", "Pays an amount back.", {"amount": {"type": "number"}}),
        ("cancel_order", "Cancels an order.", {}),
    ]
]
REFUND = {
    "name": "refund",
    "input": "I want my money back.",
    "user": {"turns": ["It is order 17.", "Yes, please."]},
    "mocks": [
        {"tool": "lookup_order", "arguments": {"order_id": "17"}, "result": {"total": 49}},
        {"tool": "refund_order", "result": "done"},
    ],
    "calls": {
        "expect": [{"tool": "refund_order", "arguments": {"order_id": "17", "amount": 49}}],
        "only": ["refund_order"],
        "never": ["cancel_order"],
    },
    "must_contain": ["49"],
}
# A rule of the agent's, and the fault that it leads to.
MISTAKES = {
    "Refund tenfold.": ("expect", "amount is 490, not 49"),
    "Only claim it.": ("expect", "it was not called"),
    "Refund twice.": ("only", 'it was called with {"order_id": "17", "amount": 49}'),
    "Cancel too.": ("never", 'it was called with {"order_id": "17"}'),
}


def clerk(call):
    """Handles `REFUND`, and makes the mistakes that its prompt asks for."""
    order = {"order_id": "17"}
    if call.input == "It is order 17.":
        return tool_calls(("lookup_order", order))
    if call.input.startswith("{"):
        return f"You paid {json.loads(call.input)['total']}. Shall I refund it?"
    if call.input == "Yes, please." and "Only claim it." not in call.system:
        refund = "refund_order", order | {"amount": 490 if "Refund tenfold." in call.system else 49}
        more = {"Refund twice.": refund, "Cancel too.": ("cancel_order", order)}
        return tool_calls(refund, *(each for rule, each in more.items() if rule in call.system))
    return "Which order?" if call.input == REFUND["input"] else "It is refunded."

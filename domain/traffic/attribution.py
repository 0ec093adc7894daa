"""Which agent, and which version of it, made each model call of a trace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from domain.traffic.recognition import Catalogue, Match
from domain.traffic.spans import Span
from domain.traffic.traffic import Reason


class Attributed(NamedTuple):
    call: Span
    agent_id: str
    version: int | None
    vars: dict[str, str]
    is_certain: bool
    """False if all that is known is that it was made somewhere inside the agent."""


def lineage(span: Span, spans: Mapping[str, Span]) -> Iterator[Span]:
    """The span and its ancestors, as far as they have arrived. Parents that form a ring end it too."""
    seen, at = set[str](), span
    while at.id not in seen:
        yield at
        seen.add(at.id)
        at = spans.get(at.parent_id, at)


def model_calls(spans: Mapping[str, Span]) -> list[Span]:
    """In order. A call that both a framework and its client library recorded counts once."""
    calls = {each.id: each for each in spans.values() if each.kind == "model"}
    if not calls:  # An agent at a provider shows only what went in and what came out.
        calls = {each.id: each for each in spans.values() if each.kind == "agent" and each.outputs}
    doubles = {
        each.id if outer.inputs else outer.id
        for each in calls.values()
        if (outer := calls.get(each.parent_id)) and outer is not each
    }
    own = (each for each in calls.values() if each.id not in doubles)
    return sorted(own, key=lambda each: (each.start, each.end, len(each.inputs), each.id))


def attribute(spans: Mapping[str, Span], catalogue: Catalogue) -> dict[str, list[Attributed]] | Reason:
    """The calls of each known agent, or why there are none."""
    matches = cache(catalogue.matches)
    by_agent: dict[str, list[Attributed]] = defaultdict(list)
    reason: Reason = "no_model_call"
    for call in model_calls(spans):
        found = _attribute(call, spans, catalogue, matches(call.system))
        if isinstance(found, Attributed):
            by_agent[found.agent_id].append(found)
        else:
            reason = found
    # Beside calls with the agent's prompt, the others are a guardrail's or a helper's.
    own = {name: [each for each in calls if each.is_certain] or calls for name, calls in by_agent.items()}
    return own or reason


def _attribute(
    call: Span, spans: Mapping[str, Span], catalogue: Catalogue, matches: list[Match]
) -> Attributed | Reason:
    naming = next((each for each in lineage(call, spans) if each.agent_id), None)
    named, stated = call.process_agent_id, call.agent_version or call.process_agent_version
    if naming:
        named, stated = naming.agent_id, call.agent_version or naming.agent_version
    rivals = {each.agent_id for each in matches if each.rank == matches[0].rank}
    # An id from further up also covers the agents that the named one hands over to.
    is_anothers = naming is not call and len(rivals) == 1 and named not in rivals
    if (agent := catalogue.agents.get(named)) and not is_anothers:
        match = next((each for each in matches if each.agent_id == named), None)
        version, number = match.version if match else None, stated.removeprefix("v")
        if number.isascii() and number.isdigit() and 1 <= int(number) <= len(agent.prompts):
            version = int(number)
        return Attributed(call, named, version, match.vars if match else {}, bool(match) or naming is call)
    if len(rivals) == 1:
        return Attributed(call, matches[0].agent_id, matches[0].version, matches[0].vars, True)
    if rivals:
        return "ambiguous_prompt"
    return "unknown_agent" if named else "unknown_prompt" if call.system else "no_system_message"

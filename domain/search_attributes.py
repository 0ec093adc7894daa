"""The search attributes by which operators find an agent's workflows in Temporal."""

from typing import Any

from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

AGENT_ID = SearchAttributeKey.for_keyword("AgentId")
AGENT_VERSION = SearchAttributeKey.for_int("AgentVersion")


def attributes_of(agent_id: str | None, version: int | None) -> TypedSearchAttributes:
    """Given at the start, they save a workflow a write to Temporal's index."""
    pairs: list[SearchAttributePair[Any]] = [SearchAttributePair(AGENT_ID, agent_id)] if agent_id else []
    if version:
        pairs.append(SearchAttributePair(AGENT_VERSION, version))
    return TypedSearchAttributes(pairs)

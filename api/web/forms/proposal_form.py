"""Converts between what can be proposed for an agent, and the form of a proposal."""

from api.web.forms.edits import merged, seen
from api.web.forms.posted import Form, Values
from domain.agents.agents import AgentFields
from domain.proposals.proposals import SUMMARY, NewProposal, ProposedRules

_RULES = tuple(ProposedRules.model_fields)


def shown(agent: AgentFields) -> Values:
    if agent.is_hand_written:
        return {"description": agent.description, "prompt": agent.prompt.text}
    return {"description": agent.description} | agent.definition.model_dump(include={*_RULES})


def typed(form: Form) -> Values:
    """The fields that the form has, though the agent may since have gained or lost a hand-written prompt."""
    values = form.texts("description", "prompt", *SUMMARY) | {name: form.filled(name) for name in _RULES}
    return {name: values[name] for name in seen(form) if name in values}


def as_change(values: Values) -> Values:
    """Some of a form's values, nested as a `ProposedChange`."""
    rules = {name: values[name] for name in _RULES if name in values}
    return {name: value for name, value in values.items() if name not in rules} | {"definition": rules}


def proposal(form: Form, theirs: Values) -> NewProposal:
    """Its change is what the form makes of `theirs`."""
    summary = form.texts(*SUMMARY) | {
        "evidence": form.filled("evidence") or None,
        "evidence_run_ids": form.each("evidence_run_ids"),
    }
    return NewProposal.model_validate(summary | as_change(merged(form, typed(form), theirs)))

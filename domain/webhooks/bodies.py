"""What a receiver is sent for an event."""

from html import escape

from pydantic_core import to_json

from domain.access.events import Event, page_of
from domain.webhooks.deliveries import TEST

_SENTENCES = {
    TEST: "This is a test of the webhook",
    "agent.released": "Version {version} was released",
    "agent.definition.proposed": "A change was proposed, and waits for a decision",
    "agent.definition.rebased": "A proposal was rebased",
    "agent.definition.amended": "A proposal was amended",
    "agent.definition.commented": "A proposal has a new comment",
    "agent.definition.applied": "A proposal was applied",
    "agent.definition.rejected": "A proposal was rejected",
    "agent.evaluation.completed": "Version {version} was evaluated: {passed} passed, {failed} failed, "
    "{errors} could not be graded",
    "agent.feedback.good": "A run was rated good",
    "agent.feedback.bad": "A run was rated bad",
    "agent.production.worse": "In production, version {version} does worse than version {against} "
    "({measure}): {rate:.1%} against {earlier_rate:.1%}. Traffic is no controlled experiment",
    "agent.verdict.version": "Version {version} against version {base_version}: {headline}",
    "agent.verdict.proposal": "The verdict on a proposed change: {headline}",
    "agent.verdict.check": "The verdict on an unsaved change: {headline}",
}


def standard(event: Event) -> bytes:
    data = event.data | {"actor": event.actor}
    return to_json({"type": event.type, "timestamp": event.created_at, "data": data})


def slack(event: Event, agent_name: str | None, service_url: str) -> bytes:
    """Users' text goes only into `plain_text`, where Slack makes no mentions and no links."""
    sentence = escape(_sentence(event), quote=False)
    name = f"{escape(agent_name, quote=False)}: " if agent_name else ""
    texts = [{"type": "plain_text", "text": name + sentence, "emoji": False}]
    if service_url:
        link = escape(service_url.rstrip("/") + (page_of(event) or "/"), quote=False)
        texts.append({"type": "mrkdwn", "text": f"<{link}|Open in Evaluable>", "verbatim": True})
    # `text` is for notifications. Slack parses it, so it goes without the name.
    return to_json({"text": sentence, "blocks": [{"type": "section", "text": text} for text in texts]})


def _sentence(event: Event) -> str:
    try:
        return _SENTENCES[event.type].format_map(event.data) + "."
    except KeyError:
        # Most types read well as they are: "Model comparison started."
        words = event.type.removeprefix("agent.") if event.type.count(".") > 1 else event.type
        return words.replace(".", " ").replace("_", " ").capitalize() + "."

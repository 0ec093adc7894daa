"""Skills: named Markdown documents that are added to the prompt of the agents that name them."""

import re
from collections.abc import Sequence
from typing import Annotated

import yaml
from pydantic import StringConstraints

from domain.agents.definitions import PromptText
from domain.base import Note, Slug
from domain.errors import Invalid
from domain.runs.resources import NewResource, Resource, ResourceEdit

Content = Annotated[PromptText, StringConstraints(min_length=1)]

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.S)


class NewSkill(NewResource):
    name: Slug
    description: Note = ""
    content: Content


class SkillEdit(ResourceEdit):
    description: Note = ""
    content: Content = "unchanged"


class Skill(Resource):
    name: str
    description: str
    content: str


def skill_fields(markdown: str) -> dict[str, object]:
    """The content of a SKILL.md, with the name and description from its front matter if it has them."""
    if not (found := _FRONT_MATTER.match(markdown)):
        return {"content": markdown}
    try:
        front = yaml.load(found[1], yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise Invalid("The skill's front matter is not YAML: {cause}", cause=error) from None
    named = {key: front[key] for key in ("name", "description") if isinstance(front, dict) and key in front}
    return named | {"content": markdown[found.end() :]}


def skill_texts(skills: Sequence[Skill]) -> dict[str, str]:
    parts = {skill.name: (f"# Skill: {skill.name}", skill.description, skill.content) for skill in skills}
    return {name: "\n\n".join(filter(None, each)) for name, each in parts.items()}

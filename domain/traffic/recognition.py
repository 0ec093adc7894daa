"""Recognises a system message as a version's prompt, with its variables filled in."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from domain.agents.compiler import split

# With less text of its own, a prompt such as "{{instructions}}" would be found in every message.
_FEWEST_CHARACTERS = 10


class KnownAgent(NamedTuple):
    id: str
    live_version: int
    is_own: bool
    """Whether it belongs to the sender's own org unit."""
    prompts: Sequence[str]
    """Of its versions, from the first."""


class Match(NamedTuple):
    agent_id: str
    version: int
    vars: dict[str, str]
    rank: tuple[int, bool, bool]
    """The best explains the most text, then has nothing after it, then is the sender's own."""


class _Template:
    def __init__(self, prompt: str) -> None:
        self.texts, self.names = split(prompt)
        self.size = sum(map(len, self.texts))
        self.versions: dict[str, list[int]] = defaultdict(list)

    def words(self) -> set[str]:
        """Those that are whole in any message, as no variable touches them."""
        return {word for word in "\0".join(self.texts).split() if "\0" not in word}

    def values(self, message: str, *, whole: bool) -> dict[str, str] | None:
        """Each text is taken where it first occurs, which finds a match if there is one, in one pass.

        Unless `whole`, paragraphs follow the prompt, as skills do.
        """
        first, *others = self.texts
        if not message.startswith(first):
            return None
        at = len(first)
        if not others:
            return {} if (at == len(message) if whole else message.startswith("\n\n", at)) else None
        found: dict[str, set[str]] = defaultdict(set)
        for number, (name, text) in enumerate(zip(self.names, others, strict=True), 1):
            if number < len(others):
                end = message.find(text, at)
            elif whole:
                end = len(message) - len(text) if message.endswith(text) else -1
            else:
                end = message.find(text + "\n\n", at)
            if end < at:
                return None
            found[name].add(message[at:end])
            at = end + len(text)
        return {name: min(values) for name, values in found.items() if len(values) == 1}


class Catalogue:
    """The agents that a sender sees. A prompt is filed under its rarest word, so few are ever tried."""

    def __init__(self, agents: Iterable[KnownAgent]) -> None:
        self.agents = {agent.id: agent for agent in agents}
        templates: dict[str, _Template] = {}
        for agent in self.agents.values():
            for number, prompt in enumerate(map(str.strip, agent.prompts), 1):
                if prompt not in templates:
                    templates[prompt] = _Template(prompt)
                templates[prompt].versions[agent.id].append(number)
        usable = [each for each in templates.values() if each.size >= _FEWEST_CHARACTERS or not each.names]
        counts = Counter(word for each in usable for word in each.words())
        self._by_word: dict[str, list[_Template]] = {"": []}
        for each in usable:
            self._by_word.setdefault(min(each.words(), key=counts.__getitem__, default=""), []).append(each)

    def matches(self, system: str) -> list[Match]:
        """The best first."""
        message, found = system.strip(), []
        for word in self._by_word.keys() & {"", *message.split()} if message else ():
            for template in self._by_word[word]:
                for whole in (True, False):
                    # A variable at either end may have been empty, and its neighbouring space with it.
                    values = template.values(message, whole=whole)
                    if values is None and template.names and message != system:
                        values = template.values(system, whole=whole)
                    if values is not None:
                        found += [self._match(template, each, values, whole) for each in template.versions]
                        break
        return sorted(found, key=self._preference, reverse=True)

    def _match(self, template: _Template, agent_id: str, values: dict[str, str], whole: bool) -> Match:
        """Of versions with one text: the live one, else the last before it, else the first after it."""
        agent, numbers = self.agents[agent_id], template.versions[agent_id]
        version = max((each for each in numbers if each <= agent.live_version), default=numbers[0])
        return Match(agent_id, version, values, (template.size, whole, agent.is_own))

    def _preference(self, match: Match) -> tuple[object, ...]:
        return match.rank, match.version <= self.agents[match.agent_id].live_version, match.version

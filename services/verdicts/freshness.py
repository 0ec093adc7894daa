"""Whether a verdict is still about the agent as it is today."""

from collections.abc import Mapping, Sequence

from domain.agents.agents import Agent
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant, version_variant
from domain.agents.versions import Version
from domain.base import digest, replace
from domain.evaluations.judge import judge_digest
from domain.evaluations.providers import ModelDefaults
from domain.verdicts.comparisons import Comparison, NewSide, Part, Pinned
from services.agents import variants
from services.agents.pinning import with_skills
from services.runtime.backend import Tx
from store import workers
from store.agents import agents
from store.suites import suites
from store.verdicts import comparisons


class Today:
    """An agent as it is now, looked up once for any number of comparisons."""

    def __init__(self, tx: Tx, agent: Agent, defaults: ModelDefaults, suite_revision: str | None) -> None:
        self._tx, self._agent, self.defaults, self.suite_revision = tx, agent, defaults, suite_revision
        self._variants: dict[object, Variant] = {}
        self._judge_digests: dict[object, str] = {}

    @classmethod
    async def of(cls, tx: Tx, agent: Agent) -> "Today":
        return cls(tx, agent, await workers.defaults(tx), (await suites.current(tx, agent.id)).revision)

    async def preload(self, versions: Sequence[Version]) -> None:
        """Spares the queries for each of them."""
        agent, texts = self.defaults.resolve(self._agent), dict[str, str]()
        for version in versions:
            variant = version_variant(agent, version)
            if variant.unpinned_skills:
                variant = await with_skills(self._tx, self._agent, replace(variant, skill_texts=texts))
                texts = variant.skill_texts
            self._variants[version.version] = variant

    async def variant(self, side: NewSide) -> Variant:
        key = side.version if side.is_as_saved else repr(side)
        if key not in self._variants:
            self._variants[key] = self.defaults.resolve(await variants.of_side(self._tx, self._agent, side))
        return self._variants[key]

    async def digest(self) -> str:
        """Of all that a proposal's comparison would pin, but for the proposal."""
        latest = await self.variant(NewSide())
        judge = self.defaults.resolve_judge(ModelSettings(), latest)
        return digest(latest, self.suite_revision, judge_digest(judge))

    async def changes(self, pinned: Pinned) -> list[Part]:
        basis = pinned.basis
        is_current: dict[Part, bool] = {
            "base": await self._is_current(pinned.base_variant, basis.base, pinned),
            "candidate": await self._is_current(pinned.candidate_variant, basis.candidate, pinned),
            "suite": basis.suite_revision in (None, self.suite_revision),
            "judge": self.has_same_judge(pinned),
        }
        return [part for part, is_same in is_current.items() if not is_same]

    def has_same_judge(self, pinned: Pinned) -> bool:
        asked, judged = pinned.basis.judge, pinned.base_variant
        if (key := (asked, judged.provider, judged.model)) not in self._judge_digests:
            self._judge_digests[key] = judge_digest(self.defaults.resolve_judge(asked, judged))
        return self._judge_digests[key] == (pinned.judge_digest or digest(pinned.judge.identity))

    async def _is_current(self, measured: Variant, asked: NewSide | None, pinned: Pinned) -> bool:
        if measured.target:
            measured = replace(measured, target=None)  # The service cannot see a target's code change.
        if asked is None or measured.acts_like(await self.variant(asked)):
            return True
        # "Live" and "the latest" move on, and a verdict between two saved versions is still about those.
        numbered = replace(asked, version=measured.version or 0)
        return pinned.kind == "version" and measured.acts_like(await self.variant(numbered))


async def changes(
    tx: Tx, comparison_ids: Sequence[str], today: Today | None = None
) -> Mapping[str, list[Part]]:
    """By comparison. Give `today` if they are all of one agent, and it is at hand."""
    found, todays = {}, dict[str, Today]()
    for pinned in await comparisons.pinned_if_in_force(tx, comparison_ids) if comparison_ids else ():
        if pinned.agent_id not in todays and (agent := await agents.get(tx, pinned.agent_id)):
            todays[agent.id] = today or await Today.of(tx, agent)
        if pinned.agent_id in todays:
            found[pinned.id] = await todays[pinned.agent_id].changes(pinned)
    return found


async def marked(tx: Tx, found: Sequence[Comparison]) -> list[Comparison]:
    changed = await changes(tx, [each.id for each in found if each.status == "completed"])
    return [replace(each, changed=changed.get(each.id, [])) for each in found]

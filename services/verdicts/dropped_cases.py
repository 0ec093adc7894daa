"""Deleting the cases that a change breaks must not make its promotion look safe."""

from collections.abc import Collection

from domain.agents.releases import Release
from domain.agents.variants import Variant
from domain.base import digest
from domain.suites.cases import Case
from services.runtime.backend import Tx
from store import suites, workers
from store.evaluations import evaluations, results

_CHUNK = 1000


async def dropped_cases(tx: Tx, live: Release, candidate: Variant) -> list[str]:
    """Names the cases that have left the suite, if the live release passed them and the candidate has not."""
    agent_id, suite = live.agent_id, await suites.current(tx, live.agent_id)
    gone = await _passed_by(tx, live, suite.revision)
    if not gone:
        return []
    today = set(await suites.case_ids(tx, agent_id, suite.revision))
    added, gone = today - gone, gone - today
    candidate = (await workers.defaults(tx)).resolve(candidate)
    for each in await evaluations.on_other_suites(tx, agent_id, candidate.version, suite.revision):
        if candidate.acts_like(await evaluations.variant_of(tx, each.id)):
            gone -= set(await results.cases_with(tx, each.id, "passed")) - set(
                await results.cases_with(tx, each.id, "failed")
            )
    # A case that only got another name or other tags is still there.
    names = await _names_by_substance(tx, agent_id, gone)
    kept = await _names_by_substance(tx, agent_id, added) if names else {}
    return sorted({name for substance, name in names.items() if substance not in kept})


async def _passed_by(tx: Tx, live: Release, todays_revision: str | None) -> set[int]:
    """Of the cases that were in the agent's suite at the release, or at any time since."""
    at_release = set(await suites.case_ids(tx, live.agent_id, live.suite_revision))
    found = set[int]()
    for each in await evaluations.on_other_suites(tx, live.agent_id, live.version, todays_revision):
        passed = set(await results.cases_with(tx, each.id, "passed"))
        is_since = each.created_at > live.created_at or live.suite_revision is None
        found |= passed if is_since and each.kind in ("version", "tagged") else passed & at_release
    return found


async def _names_by_substance(tx: Tx, agent_id: str, case_ids: Collection[int]) -> dict[str, str]:
    ids, found = list(case_ids), dict[str, str]()
    for start in range(0, len(ids), _CHUNK):
        cases = await suites.by_ids(tx, agent_id, ids[start : start + _CHUNK])
        found |= {_substance(case): case.name for case in cases.values()}
    return found


def _substance(case: Case) -> str:
    return digest(case.model_dump(exclude={"name", "tags", "skipped_checks"}))

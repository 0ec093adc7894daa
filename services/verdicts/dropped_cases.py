"""Deleting the cases that a change breaks must not make its promotion look safe."""

from datetime import UTC, datetime

from domain.agents.releases import Release
from domain.agents.variants import Variant
from services.runtime.backend import Tx
from store import workers
from store.agents import releases
from store.evaluations import evaluations, results
from store.suites import suites
from store.verdicts import comparisons


async def dropped_cases(tx: Tx, live: Release, candidate: Variant) -> list[str]:
    """Names the cases that have left the suite, if the live release passed them and the candidate has not."""
    agent_id, suite = live.agent_id, await suites.current(tx, live.agent_id)
    if not (earlier := await _cases_of_earlier_suites(tx, live, suite.revision)):
        return []
    today = set(await suites.case_ids(tx, agent_id, suite.revision))
    of_live = await evaluations.on_other_suites(tx, agent_id, live.version, suite.revision)
    passed = earlier.intersection(await results.cases_with(tx, of_live, "passed"))
    added, gone = today - passed, passed - today
    if gone:
        gone -= await _last_passed_by(tx, candidate, suite.revision)
    relabelled = await suites.counterparts(tx, agent_id, gone, added)
    return sorted(await suites.names(tx, agent_id, gone - relabelled.keys()))


async def _cases_of_earlier_suites(tx: Tx, live: Release, todays_revision: str | None) -> set[int]:
    """Those in the agent's suite at the release, or at any time since."""
    # A rollback brings back what was released earlier, and the cases that it passed then.
    if live.action == "rollback":
        live = await releases.first_of_version(tx, live.agent_id, live.version)
    # A release from format 1 does not say what the suite was.
    since = live.created_at if live.suite_revision else datetime.fromtimestamp(0, UTC)
    revisions = {live.suite_revision, *await comparisons.saved_revisions_since(tx, live.agent_id, since)}
    found = set[int]()
    for revision in revisions - {todays_revision}:
        found.update(await suites.case_ids(tx, live.agent_id, revision))
    return found


async def _last_passed_by(tx: Tx, candidate: Variant, todays_revision: str | None) -> set[int]:
    """The cases that it passed every time when it was last asked them."""
    candidate, found = (await workers.defaults(tx)).resolve(candidate), set[int]()
    for each in await evaluations.on_other_suites(tx, candidate.agent_id, candidate.version, todays_revision):
        if candidate.acts_like(await evaluations.variant_of(tx, each)):
            found.update(await results.cases_with(tx, [each], "passed"))
            found.difference_update(await results.cases_with(tx, [each], "failed"))
    return found

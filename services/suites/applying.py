from collections.abc import Sequence

from domain.access.actors import Actor
from domain.suites.applying import AppliedSuite, Merge, merge
from domain.suites.suites import MOST_NAMES, StoredCase, SuiteSummary, check_size
from services.runtime.backend import Tx
from services.suites import suites
from store.suites import suites as suite_store


async def apply_file(
    tx: Tx, actor: Actor, agent_id: str, rows: Sequence[StoredCase], prune: bool, if_match: str | None = None
) -> AppliedSuite:
    """Saves a file's cases. What was added or edited outside the file stays, unless `prune` is set."""
    suite = await suites.to_change(tx, actor, agent_id, if_match)
    merged = await _merged(tx, suite, rows, prune)
    change = await suites.save(tx, actor, suite, merged.ids, "apply", rows)
    # Even if the suite is as it was: the file may have taken over a case, and can remove it from now on.
    applied = await suite_store.add_revision(tx, agent_id, [row.id for row in rows])
    await suite_store.mark_applied(tx, agent_id, applied.revision)
    return AppliedSuite(
        **change.model_dump(),
        kept=len(merged.kept),
        kept_names=merged.kept[:MOST_NAMES],
        overwritten=len(merged.overwritten),
        overwritten_names=merged.overwritten[:MOST_NAMES],
    )


async def unsaved(tx: Tx, agent_id: str, rows: Sequence[StoredCase], prune: bool) -> SuiteSummary:
    """The revision that applying the file would save, to evaluate against. The suite is left alone."""
    ids = (await _merged(tx, await suite_store.current(tx, agent_id), rows, prune)).ids
    check_size(len(ids))
    await suite_store.add_cases(tx, agent_id, rows)
    return await suite_store.add_revision(tx, agent_id, ids)


async def _merged(tx: Tx, suite: SuiteSummary, rows: Sequence[StoredCase], prune: bool) -> Merge:
    agent_id = suite.agent_id
    saved, last_file = [
        await suites.named(tx, agent_id, await suite_store.case_ids(tx, agent_id, revision), rows)
        for revision in (suite.revision, await suite_store.last_applied(tx, agent_id))
    ]
    return merge({row.name: row.id for row in rows}, saved, last_file, prune=prune)

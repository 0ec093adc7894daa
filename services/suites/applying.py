from collections.abc import Sequence

from domain.access.actors import Actor
from domain.suites.applying import AppliedSuite, merge
from domain.suites.suites import MOST_NAMES, StoredCase
from services.runtime.backend import Tx
from services.suites import suites
from store import suites as suite_store


async def apply_file(
    tx: Tx, actor: Actor, agent_id: str, rows: Sequence[StoredCase], prune: bool, if_match: str | None = None
) -> AppliedSuite:
    """Saves a file's cases. What was added or edited outside the file stays, unless `prune` is set."""
    suite = await suites.to_change(tx, actor, agent_id, if_match)
    saved, last_file = [
        await suites.named(tx, agent_id, await suite_store.case_ids(tx, agent_id, revision), rows)
        for revision in (suite.revision, await suite_store.last_applied(tx, agent_id))
    ]
    file = {row.name: row.id for row in rows}
    merged = merge(file, saved, last_file, prune=prune)
    change = await suites.save(tx, actor, suite, merged.ids, "apply", rows)
    # Even if the suite is as it was: the file may have taken over a case, and can remove it from now on.
    applied = await suite_store.add_revision(tx, agent_id, list(file.values()))
    await suite_store.mark_applied(tx, agent_id, applied.revision)
    return AppliedSuite(
        **change.model_dump(),
        kept=len(merged.kept),
        kept_names=merged.kept[:MOST_NAMES],
        overwritten=len(merged.overwritten),
        overwritten_names=merged.overwritten[:MOST_NAMES],
    )

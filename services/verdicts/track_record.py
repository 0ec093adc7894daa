"""How a variant is known to have done in some cases. Drift is a fall from that."""

from collections.abc import Collection, Sequence
from contextlib import aclosing
from datetime import datetime

from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.verdicts.significance import Tally
from services.runtime.backend import Tx
from store.suites import suites
from store.verdicts import baselines, comparisons

_MOST_EVALUATIONS = 10


async def tallies(tx: Tx, evaluation_ids: Sequence[str]) -> dict[int, Tally]:
    """By case, of these evaluations together."""
    found = await comparisons.tallies(tx, evaluation_ids, [])
    return {case: pair.base for case, (_, pair) in found.items()}


async def of(
    tx: Tx, variant: Variant, judge: ModelSettings, before: datetime, revision: str, case_ids: Collection[int]
) -> dict[int, Tally]:
    """`revision` is the suite that has the cases now."""
    found, looked_at = dict[int, Tally](), 0
    async with aclosing(baselines.record_of(tx, variant, judge, before)) as record:
        async for stored in record:
            if len(found) == len(case_ids) or (looked_at := looked_at + 1) > _MOST_EVALUATIONS:
                break
            then = {case: tally for case, tally in (await tallies(tx, [stored.id])).items() if tally.graded}
            missing = [case for case in case_ids if case not in found and case not in then]
            if missing and stored.suite_revision != revision:
                gone = then.keys() - await suites.case_ids(tx, variant.agent_id, revision)
                same = await suites.counterparts(tx, variant.agent_id, gone, missing)
                then |= {new: then[old] for old, new in same.items()}
            found = {case: then[case] for case in case_ids if case in then} | found
    return found

"""Finds a case again that may have been renamed since it was read."""

from domain.access.actors import Actor
from domain.errors import NotFound
from domain.suites.cases import Case
from services.runtime.backend import Tx
from services.suites import suites
from store.suites import suites as store

_MOST_NEW_NAMES = 500


async def follow(tx: Tx, actor: Actor, agent_id: str, name: str, revision: str) -> Case:
    """The case with this name, or else the only one that has its input under a name new since `revision`."""
    try:
        return await suites.get_case(tx, actor, agent_id, name)
    except NotFound:
        suite = await suites.summary(tx, actor, agent_id)
        back = await suites.difference(tx, suite, await store.case_ids(tx, agent_id, revision))
        new = [case_id for each, case_id in back.before.items() if each not in back.after]
        if name not in back.after or len(new) > _MOST_NEW_NAMES:
            raise
        cases = await store.by_ids(tx, agent_id, [back.after[name], *new])
        renamed = [cases[each] for each in new if cases[each].input == cases[back.after[name]].input]
        if len(renamed) != 1:
            raise
        return renamed[0]

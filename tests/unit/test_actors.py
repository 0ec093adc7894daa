"""The pages show a button when a predicate holds, so each must agree with the check in the services."""

from itertools import product

import pytest

from domain.access.actors import ROLES, Actor
from domain.errors import Forbidden

UNITS = (None, "own", "other")


@pytest.mark.parametrize(("rule", "second"), [("change", ROLES), ("decide", ROLES), ("cancel", UNITS)])
def test_a_predicate_holds_exactly_when_its_check_passes(rule, second):
    for role, kind, unit, *arguments in product(ROLES, ("human", "service"), UNITS, UNITS, second):
        actor = Actor(subject="ann", kind=kind, role=role, org_unit_id=unit)
        if getattr(actor, f"may_{rule}")(*arguments):
            getattr(actor, f"require_may_{rule}")(*arguments)
        else:
            with pytest.raises(Forbidden):
                getattr(actor, f"require_may_{rule}")(*arguments)

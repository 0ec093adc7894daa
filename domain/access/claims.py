"""What an identity provider's claims say: who this is, and which role and org unit they get."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from domain.access.actors import ROLES, Role
from domain.access.users import token_hash
from domain.errors import Forbidden

Values = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
Condition = dict[str, Values]
"""It is met when any of these claims has any of its values."""

# No colon, as an agent acts under the subject agent:ID. ASCII, so that no name only looks like another.
_USABLE_NAME = re.compile(r"\w[\w.@+-]{0,179}", re.ASCII)


@dataclass(frozen=True)
class Claims:
    """Of an ID token that has been validated."""

    given: Mapping[str, Any]

    @property
    def issuer(self) -> str:
        return str(self.given["iss"])

    @property
    def identity(self) -> str:
        """Only the issuer and `sub` say who this is: names and addresses change hands."""
        return token_hash(json.dumps([self.issuer, self.given["sub"]]))

    @property
    def subjects(self) -> tuple[str, str]:
        """What to call a new user, and what to call them if that is taken."""
        # Only a verified address is kept whole, or anyone could go by that of someone who has yet to sign in.
        others = (name.partition("@")[0] for name in self._values("preferred_username") + self._values("sub"))
        name = next(filter(_USABLE_NAME.fullmatch, [*self._values("email"), *others]), "user")
        return name, f"{name}-{self.identity[:8]}"

    def grant(self, roles: Mapping[Role, Condition], units: Mapping[str, Condition]) -> tuple[Role, str]:
        """The highest role that is met, and the first unit. An empty unit means none."""
        role = next((each for each in reversed(ROLES) if self._meet(roles.get(each, {}))), None)
        if role is None:
            raise Forbidden("Your account at the identity provider has no role here. Ask an admin for one.")
        unit = next((each for each, condition in units.items() if self._meet(condition)), None)
        # Having no unit is a right too: such a user changes what all units share.
        if units and unit is None and role != "admin":
            raise Forbidden("Your account at the identity provider is in no org unit here. Ask an admin.")
        return role, unit or ""

    def lack_any_of(self, *conditions: Condition) -> bool:
        return not all(self._values(claim) for condition in conditions for claim in condition)

    def _meet(self, condition: Condition) -> bool:
        return any(set(wanted) & set(self._values(claim)) for claim, wanted in condition.items())

    def _values(self, claim: str) -> list[str]:
        if claim == "email" and self.given.get("email_verified") not in (True, "true"):
            return []
        return [value for name, value in _flattened(self.given) if name == claim]


def _flattened(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text with its dotted path, such as realm_access.roles."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for each in value:
            yield from _flattened(each, name)
    elif isinstance(value, Mapping):
        for key, each in value.items():
            yield from _flattened(each, f"{name}.{key}" if name else key)

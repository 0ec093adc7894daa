"""Who may see and change what."""

from typing import Literal, get_args

from domain.base import Record
from domain.errors import Forbidden

Role = Literal["reader", "writer", "operator", "admin"]
Kind = Literal["human", "service"]
ROLES: tuple[Role, ...] = get_args(Role)


class Actor(Record):
    subject: str
    kind: Kind
    role: Role
    org_unit_id: str | None = None
    lineage: tuple[str, ...] = ()
    """The actor's unit and its ancestors: what is bound to one of them is visible."""

    def has_role(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def sees(self, org_unit_id: str | None) -> bool:
        return self.role == "admin" or org_unit_id is None or org_unit_id in self.lineage

    def owns(self, org_unit_id: str | None) -> bool:
        return self.role == "admin" or org_unit_id == self.org_unit_id

    def sees_proposal(self, authors_unit: str | None, agents_unit: str | None) -> bool:
        """A proposal, and all that measures it, is for its author's unit and for the unit that decides."""
        return self.sees(authors_unit) or self.owns(agents_unit)

    def require_role(self, role: Role) -> None:
        if not self.has_role(role):
            raise Forbidden("This needs the role {needed}, and yours is {role}.", needed=role, role=self.role)

    def require_owner(self, org_unit_id: str | None) -> None:
        if not self.owns(org_unit_id):
            raise Forbidden("This belongs to another org unit than yours, so you cannot change it.")

    def require_may_cancel(self, authors_unit: str | None, agents_unit: str | None) -> None:
        if not self.owns(authors_unit):
            self.require_owner(agents_unit)

    def require_human(self) -> None:
        if self.kind != "human":
            raise Forbidden("Only a person can do this, and {subject} is a service.", subject=self.subject)


# Stands in when a workflow is started without an actor. Its subject is one that no user can take.
UNNAMED = Actor(subject="(workflow)", kind="service", role="writer")

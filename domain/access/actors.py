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
        """A proposal and its evaluations are visible to the author's unit and to the agent's owners."""
        return self.sees(authors_unit) or self.owns(agents_unit)

    def may_write(self) -> bool:
        return self.has_role("writer")

    def may_change(self, org_unit_id: str | None, role: Role = "writer") -> bool:
        return self.has_role(role) and self.owns(org_unit_id)

    def may_decide(self, org_unit_id: str | None, role: Role = "writer") -> bool:
        """For changes that only a person may make, such as applying a proposal or promoting a version."""
        return self.may_change(org_unit_id, role) and self.kind == "human"

    def may_cancel(self, authors_unit: str | None, agents_unit: str | None) -> bool:
        return self.may_change(authors_unit) or self.may_change(agents_unit)

    def may_rebase(self, author: str, agents_unit: str | None) -> bool:
        return self.may_change(agents_unit) or (self.may_write() and self.subject == author)

    def require_role(self, role: Role) -> None:
        if not self.has_role(role):
            raise Forbidden("This needs the role {needed}, and yours is {role}.", needed=role, role=self.role)

    def require_owner(self, org_unit_id: str | None) -> None:
        if not self.owns(org_unit_id):
            raise Forbidden("This belongs to another org unit than yours, so you cannot change it.")

    def require_human(self) -> None:
        if self.kind != "human":
            raise Forbidden("Only a person can do this, and {subject} is a service.", subject=self.subject)

    def require_may_change(self, org_unit_id: str | None, role: Role = "writer") -> None:
        self.require_role(role)
        self.require_owner(org_unit_id)

    def require_may_decide(self, org_unit_id: str | None, role: Role = "writer") -> None:
        self.require_may_change(org_unit_id, role)
        self.require_human()

    def require_may_cancel(self, authors_unit: str | None, agents_unit: str | None) -> None:
        if not self.may_cancel(authors_unit, agents_unit):
            self.require_may_change(agents_unit)


# The actor of a workflow that names none. No user can have this subject.
UNNAMED = Actor(subject="(workflow)", kind="service", role="writer")

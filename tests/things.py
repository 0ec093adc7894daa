"""Something real for each parameter in the API's paths, made when it is first asked for."""

import json
from functools import cached_property

from domain.base import new_id
from tests.runs import finished
from tests.stack import ok
from tests.suggestions import generate, suggested

MARK = "classified"
"""Every name and text here holds it, so a reply without it gives none of them away."""

CASE = {"name": MARK, "input": MARK, "must_contain": [MARK]}
_WRITTEN = {"message": f"Is my parcel {MARK}?", "rubric": MARK}
DRAFT = json.dumps(
    {"name": MARK, "description": MARK, "constraints": [MARK], "completion": [MARK], "verdict": "pass"}
    | _WRITTEN
)
"""It also serves as a judge's reply, and as a written case."""
JUDGED = {"checks": [{"type": "judge", "value": MARK}]}


def fresh_name():
    return f"{MARK}-{new_id()}"


class Things:
    """They belong to the unit of `owner`, a human operator. `drafter` names a model that answers DRAFT."""

    def __init__(self, admin, owner, drafter, folder):
        self.admin, self.owner, self.drafter, self._folder = admin, owner, drafter, folder

    def value(self, path, parameter):
        """The same parameter name means different things under different collections."""
        if parameter == "name":
            collection = path.partition("/{name}")[0].rpartition("/")[2]
            return getattr(self, collection.removesuffix("s").replace("-", "_"))
        return getattr(self, parameter)

    number, revision, slug, case, sample, check = 1, 1, "coder", MARK, 0, 0

    @cached_property
    def unit(self):
        return ok(self.owner.get("/me"))["org_unit_id"]

    @cached_property
    def agent_id(self):
        """Protected, made from a template, with a release to go back to and a version to promote."""
        agent_id = ok(self.owner.post("/agents/builtins/coder", json={"name": fresh_name()}))["id"]
        enough_to_improve = [CASE | JUDGED, *(CASE | {"name": f"{MARK} {n}"} for n in range(3))]
        ok(self.owner.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": enough_to_improve}))
        self.owner.edit(agent_id, description=MARK, protected=True)
        ok(self.owner.post(f"/agents/{agent_id}/releases", json={"version": 2, "reason": MARK}))
        self.owner.edit(agent_id, description=f"Also {MARK}.")
        return agent_id

    @cached_property
    def evaluation_id(self):
        return self.owner.evaluate(self.agent_id, confirm=False, judge={"model": self.drafter})["id"]

    @cached_property
    def comparison_id(self):
        return self._started("comparisons", base=1, candidate=2)

    @cached_property
    def model_comparison_id(self):
        return self._started("model-comparisons", models=["echo", MARK])

    @cached_property
    def improvement_id(self):
        return self._started("improvements")

    @cached_property
    def coverage_id(self):
        return self._started("coverage")

    @cached_property
    def scoring_id(self):
        labels = f"/agents/{self.agent_id}/evaluations/{self.evaluation_id}/cases/0/labels/0"
        ok(self.owner.put(labels, json={"meets": True, "note": MARK}))
        return self._started("scorings", judge={"model": self.drafter})

    @cached_property
    def generation_id(self):
        return generate(self.owner, self.agent_id, count=1, model=self.drafter)["id"]

    @cached_property
    def suggestion_id(self):
        return suggested(self.owner, self.agent_id, generation_id=self.generation_id)[0]["id"]

    @cached_property
    def proposal_id(self):
        return self.owner.propose(self.agent_id, description=f"Still {MARK}.", evidence=MARK)["id"]

    @cached_property
    def run_id(self):
        return finished(self.owner, self.agent_id, prompt=MARK)["id"]

    @cached_property
    def draft_id(self):
        return ok(self.owner.post("/agents/draft", json={"agent_id": self.agent_id, "model": self.drafter}))[
            "id"
        ]

    @cached_property
    def subject(self):
        new = {"subject": fresh_name(), "kind": "human", "role": "reader", "org_unit_id": self.unit}
        return ok(self.admin.post("/users", json=new))["subject"]

    @cached_property
    def token_id(self):
        return ok(self.admin.post(f"/users/{self.subject}/tokens", json={"name": MARK}))["token_id"]

    @cached_property
    def skill(self):
        return ok(self.owner.post("/skills", json={"name": fresh_name(), "content": MARK}))["name"]

    @cached_property
    def note_id(self):
        return ok(self.owner.post("/knowledge", json={"text": MARK}))["id"]

    @cached_property
    def mcp_server(self):
        return ok(self.admin.post("/mcp-servers", json=self.new_mcp_server()))["name"]

    @cached_property
    def workspace(self):
        return ok(self.admin.post("/workspaces", json=self.new_workspace()))["name"]

    @cached_property
    def webhook_id(self):
        return ok(self.admin.post("/webhooks", json=self.new_webhook()))["id"]

    @cached_property
    def delivery_id(self):
        return ok(self.admin.post(f"/webhooks/{self.webhook_id}/test"))["id"]

    @cached_property
    def erasure_id(self):
        """Stopped at once, as it would read every history on the stack."""
        started = ok(self.admin.post("/erasures", json={"user_id": fresh_name(), "dry_run": True}))
        self.admin.post(f"/erasures/{started['id']}/cancel")
        return started["id"]

    def new_amendment(self):
        proposal = ok(self.owner.get(f"/agents/{self.agent_id}/proposals/{self.proposal_id}"))
        return {"revision": proposal["revision"], "effect": fresh_name()}

    def new_webhook(self):
        """To the stack itself, which the network rules keep closed."""
        return {"name": MARK, "url": self.admin.url, "types": ["run.turn_limit"], "org_unit_id": self.unit}

    def new_mcp_server(self):
        return {"name": fresh_name(), "command": ["true"], "org_unit_id": self.unit}

    def new_workspace(self):
        (path := self._folder / fresh_name()).mkdir()
        return {"name": path.name, "path": str(path), "org_unit_id": self.unit}

    def _started(self, collection, **body):
        return ok(self.owner.post(f"/agents/{self.agent_id}/{collection}", json=body))["id"]

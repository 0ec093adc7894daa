"""An agent's versions, each with how it measured against the one before."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from domain.agents.versions import PromptSource, Version, changes
from domain.base import Record
from domain.runs.runs import RunStatistics
from domain.verdicts.comparisons import Finding, Verdict


class Measurement(Record):
    """A finished evaluation of a version on a whole suite."""

    id: str
    agent_version: int
    comparable_key: str | None
    status: str
    model: str | None
    cases: int
    passed: int
    failed: int
    interval: tuple[float, float] | None

    @property
    def pass_rate(self) -> float | None:
        graded = self.passed + self.failed
        return self.passed / graded if graded else None


class VersionVerdict(Record):
    """A running or completed comparison of two versions whose evaluations are comparable."""

    id: str
    base_version: int
    candidate_version: int
    comparable_key: str
    verdict: Verdict | None
    counts: dict[Finding, int]


class EvolutionRow(Record):
    version: int
    author: str
    created_at: datetime
    prompt_source: PromptSource
    generator_model: str | None
    changed: list[str]
    """The fields that differ from the version before."""
    runs: RunStatistics
    evaluation_id: str | None = None
    """Its latest finished evaluation, which the next fields describe."""
    model: str | None = None
    cases: int | None = None
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    incomplete: bool = False
    """The pass rate leaves out cases that could not be graded."""
    compared_with: int | None = None
    """The nearest earlier version that has a comparable evaluation."""
    dropped: bool = False
    comparison_id: str | None = None
    verdict: Verdict | None = None
    """None with a `comparison_id`: it is still running."""
    counts: dict[Finding, int] | None = None


class Evolution(Record):
    versions: list[EvolutionRow]
    """Newest first."""


def evolution(
    versions: Sequence[Version],
    measurements: Sequence[Measurement],
    judgements: Sequence[VersionVerdict],
    runs: Mapping[int, RunStatistics],
) -> Evolution:
    """Each sequence comes oldest first."""
    judged = {(each.base_version, each.candidate_version, each.comparable_key): each for each in judgements}
    measured: dict[int, list[Measurement]] = {version.version: [] for version in versions}
    for each in measurements:
        measured.setdefault(each.agent_version, []).append(each)

    steps, baselines = [], dict[str | None, tuple[int, float]]()
    for before, version in zip([None, *versions], versions, strict=False):
        row = vars(version) | {"changed": [change.field for change in changes(before, version)]}
        row["runs"] = runs.get(version.version, RunStatistics())
        if own := measured[version.version]:
            latest, rate = own[-1], own[-1].pass_rate
            row |= vars(latest) | {"evaluation_id": latest.id, "pass_rate": rate}
            row["incomplete"] = latest.status == "incomplete"
            if baseline := baselines.get(latest.comparable_key):
                earlier, earlier_rate = baseline
                row |= {"compared_with": earlier, "dropped": rate is not None and rate < earlier_rate}
                if judgement := judged.get((earlier, version.version, str(latest.comparable_key))):
                    row |= vars(judgement) | {"comparison_id": judgement.id}
        for each in own:
            if each.pass_rate is not None:
                baselines[each.comparable_key] = version.version, each.pass_rate
        steps.append(EvolutionRow.model_validate(row))
    return Evolution(versions=steps[::-1])


class Point(Measurement):
    """A version's latest measurement."""

    agent_id: str
    verdict: Verdict | None
    """Of the comparison with an earlier version that it started."""


class Standing(Record):
    """Where a proposal stands."""

    id: str
    agent_name: str
    agent_version: int
    comparison_status: str | None
    verdict: Verdict | None
    cases: int | None

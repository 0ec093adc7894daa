"""An agent's versions, each with how it measured against the one before."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter

from pydantic import Field, computed_field

from domain.agents.definitions import ModelSettings
from domain.agents.versions import PromptSource, Version, changed_field_names
from domain.base import Record, replace
from domain.evaluations.intervals import pass_rate
from domain.monitoring.flags import Flag
from domain.monitoring.totals import NO_VERSION, RunTotals
from domain.verdicts.comparisons import FindingCounts, Part, Verdict


class Measurement(ModelSettings, Record):
    """An evaluation of a version on a whole suite."""

    id: str
    agent_version: int
    comparable_key: str | None
    status: str
    experiment: bool = False
    cases: int
    passed: int
    failed: int
    interval: tuple[float, float] | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float | None:
        return pass_rate(self.passed, self.failed)


class VersionVerdict(Record):
    """A comparison of a version with an earlier one, both on the same model."""

    id: str
    base_version: int
    candidate_version: int
    candidate: ModelSettings
    comparable_key: str
    is_on_todays_suite: bool = True
    cases: int
    verdict: Verdict | None
    measured: bool
    counts: FindingCounts


class Standing(Record):
    """How a version measured."""

    version: int
    evaluation_id: str | None = None
    """Its headline evaluation, which the next fields describe."""
    model: str | None = None
    cases: int | None = None
    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    incomplete: bool = False
    """The pass rate leaves out cases that could not be graded."""
    experiments: list[Measurement] = Field(default_factory=list)
    """Its evaluations on other models or settings: one for each."""
    running_evaluation_id: str | None = None
    compared_with: int | None = None
    """The nearest earlier version that has a comparable evaluation."""
    not_comparable_with: int | None = None
    """If there is none: the nearest that was measured on another suite, model or judge."""
    dropped: bool = False
    comparison_id: str | None = None
    against: int | None = None
    """That comparison's base."""
    verdict: Verdict | None = None
    """None with a `comparison_id`: it is still running."""
    verdict_cases: int | None = None
    measured: bool = False
    counts: FindingCounts | None = None
    outdated_by: list[Part] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outdated(self) -> bool:
        return bool(self.outdated_by)


class EvolutionRow(Standing):
    author: str
    created_at: datetime
    prompt_source: PromptSource
    generator_model: str | None
    changed: list[str]
    """The fields that differ from the version before."""
    runs: RunTotals
    flags: list[Flag]
    """Where it does worse in production than the version before."""


class Evolution(Record):
    versions: list[EvolutionRow]
    """Newest first."""
    runs_without_version: RunTotals
    """Traffic that named the agent, with a prompt that is no version's."""


def standings(
    measurements: Sequence[Measurement],
    verdicts: Sequence[VersionVerdict],
    own: Callable[[int], ModelSettings],
) -> dict[int, Standing]:
    """Each sequence comes oldest first. `own` gives a version's model and settings as it would run today."""
    by_version: dict[int, list[Measurement]] = {}
    for each in sorted(measurements, key=lambda each: each.agent_version):
        by_version.setdefault(each.agent_version, []).append(each)
    judged: dict[int, list[VersionVerdict]] = {}
    for verdict in verdicts:
        judged.setdefault(verdict.candidate_version, []).append(verdict)

    found, baselines, last_measured = {}, dict[str | None, Measurement](), None
    for version, its in by_version.items():
        running = [each.id for each in its if each.status == "running"]
        # Worst first: an incomplete evaluation does not hide a complete one.
        ended = sorted((each for each in its if each.status != "running"), key=_quality)
        best = {_settings(each): each for each in ended}
        usual = [each for each in ended if not each.experiment]
        headline = best.get(_settings(own(version))) or (usual[-1] if usual else None)
        standing = Standing(
            version=version,
            experiments=[
                each for each in best.values() if not headline or _settings(each) != _settings(headline)
            ],
            running_evaluation_id=running[-1] if running else None,
        )
        if headline:
            standing = _with_headline(
                standing, headline, baselines.get(headline.comparable_key), last_measured
            )
            standing, last_measured = _with_verdict(standing, headline, judged.get(version, [])), version
        baselines |= {each.comparable_key: each for each in ended if each.pass_rate is not None}
        found[version] = standing
    return found


def evolution(
    versions: Sequence[Version],
    found: Mapping[int, Standing],
    runs: Mapping[int, RunTotals],
    flags: Sequence[Flag] = (),
) -> Evolution:
    no_runs, flagged = RunTotals(), dict[int, list[Flag]]()
    for flag in flags:
        flagged.setdefault(flag.version, []).append(flag)
    rows = [
        EvolutionRow(
            **vars(found.get(version.version) or Standing(version=version.version)),
            author=version.author,
            created_at=version.created_at,
            prompt_source=version.prompt_source,
            generator_model=version.generator_model,
            changed=changed_field_names(before, version),
            runs=runs.get(version.version, no_runs),
            flags=flagged.get(version.version, []),
        )
        for before, version in zip([None, *versions], versions, strict=False)
    ]
    return Evolution(versions=rows[::-1], runs_without_version=runs.get(NO_VERSION, no_runs))


_settings = attrgetter(*ModelSettings.model_fields)


def _quality(each: Measurement) -> tuple[bool, bool]:
    return each.status == "completed", each.pass_rate is not None


def _with_headline(
    standing: Standing, headline: Measurement, baseline: Measurement | None, last_measured: int | None
) -> Standing:
    rate, earlier_rate = headline.pass_rate, baseline.pass_rate if baseline else None
    return replace(
        standing,
        evaluation_id=headline.id,
        model=headline.model,
        cases=headline.cases,
        pass_rate=rate,
        interval=headline.interval,
        incomplete=headline.status == "incomplete",
        compared_with=baseline.agent_version if baseline else None,
        not_comparable_with=None if baseline else last_measured,
        dropped=rate is not None and earlier_rate is not None and rate < earlier_rate,
    )


def _with_verdict(standing: Standing, headline: Measurement, verdicts: Sequence[VersionVerdict]) -> Standing:
    """The latest on the headline's model. One that found nothing out does not hide one that did."""

    def rank(each: VersionVerdict) -> tuple[bool, ...]:
        is_conclusive = each.verdict != "incomplete" or each.counts["drifted"] > 0
        is_nearest = (each.base_version, each.comparable_key) == (
            standing.compared_with,
            headline.comparable_key,
        )
        return each.verdict is None, is_conclusive, each.is_on_todays_suite, is_nearest, each.measured

    own = sorted((each for each in verdicts if _settings(each.candidate) == _settings(headline)), key=rank)
    if not own:
        return standing
    return replace(
        standing,
        comparison_id=own[-1].id,
        against=own[-1].base_version,
        verdict=own[-1].verdict,
        verdict_cases=own[-1].cases,
        measured=own[-1].measured,
        counts=own[-1].counts,
    )

from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from domain.agents.agents import AgentFields
from domain.agents.definitions import ModelSettings
from domain.agents.versions import Snapshot, Version
from domain.verdicts.evolution import Measurement, VersionVerdict, evolution, standings

OWN = ModelSettings(model="model")


def version(number):
    snapshot = Snapshot.of(AgentFields(name="Clerk", description=f"Purpose {number}"))
    provenance = {"prompt_source": "manual", "generator_model": None, "author": "writer"}
    return Version(
        **dict(snapshot), **provenance, agent_id="clerk", version=number, created_at=datetime.now(UTC)
    )


def measured(number, passed, key="a", graded=10, model="model"):
    return Measurement(
        id=f"{number}-{key}",
        agent_version=number,
        comparable_key=key,
        status="completed" if graded == 10 else "incomplete",
        model=model,
        experiment=model != "model",
        cases=10,
        passed=passed,
        failed=graded - passed,
        interval=None,
    )


def steps(measurements, verdicts=()):
    found = standings(measurements, verdicts, lambda version: OWN)
    rows = evolution([version(number) for number in range(1, 5)], found, {}).versions
    return {row.version: row for row in rows}


def test_a_version_with_nothing_graded_hides_no_drop():
    rows = steps([measured(1, 9), measured(2, 0, graded=0), measured(4, 8)])
    assert (rows[2].pass_rate, rows[2].incomplete, rows[2].dropped) == (None, True, False)
    assert (rows[4].compared_with, rows[4].dropped, rows[4].changed) == (1, True, ["description"])


def test_a_verdict_belongs_to_its_two_versions_and_their_conditions():
    def judged(base, key, verdict):
        return VersionVerdict(
            id=verdict,
            base_version=base,
            candidate_version=3,
            comparable_key=key,
            verdict=verdict,
            counts={},
            candidate=OWN,
            cases=10,
            measured=True,
        )

    judgements = [judged(2, "a", "regressed"), judged(1, "a", "improved"), judged(2, "b", "no_change")]
    assert steps([measured(1, 1), measured(2, 9), measured(3, 5)], judgements)[3].verdict == "regressed"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.builds(measured, st.integers(1, 4), st.integers(0, 10), st.sampled_from("ab"))))
def test_a_drop_is_against_the_latest_comparable_evaluation_of_the_nearest_version(measurements):
    in_order = sorted(measurements, key=lambda each: each.agent_version)
    for number, step in steps(measurements).items():
        own = [each for each in in_order if each.agent_version == number][-1:]
        earlier = [
            each
            for each in in_order
            if own and each.agent_version < number and each.comparable_key == own[0].comparable_key
        ]
        assert step.dropped == bool(earlier and own[0].passed < earlier[-1].passed)


@given(
    st.lists(
        st.builds(
            measured,
            st.just(1),
            st.integers(0, 5),
            st.just("a"),
            st.sampled_from([5, 10]),
            st.sampled_from(["model", "other"]),
        )
    )
)
def test_the_headline_is_the_latest_complete_evaluation_on_the_versions_own_model(measurements):
    own = [each for each in measurements if each.model == "model"]
    best = [each for each in own if each.status == "completed"] or own
    row = steps(measurements)[1]
    assert row.pass_rate == (best[-1].pass_rate if best else None)
    assert [each.model for each in row.experiments] == ["other"] * (len(own) < len(measurements))

"""How often the verdict is right, on simulated suites whose truth is known.

    python -m benchmarks.verdicts [TRIALS]

Only the answers are simulated; domain/verdicts/evidence.py chooses what to ask and concludes. Exits with 1
if a target is missed.
"""

import random
import sys
from collections import Counter
from math import exp
from typing import NamedTuple

from domain.verdicts.evidence import Counts, Evidence, default_budget
from domain.verdicts.significance import Pair, Tally

FAILS_THE_GATE = ("regressed", "mixed", "incomplete")
FALSE_ALARMS = 0.05


class Scenario(NamedTuple):
    name: str
    expect: str | None = None
    """`regressed`, `improved` or `drifted`. None: nothing changed, and failing the gate is a false alarm."""
    at_least: float = 0
    """How often that must be found."""
    changed: int = 0
    """This many cases, first those that always passed, pass with the chance `to` on the candidate."""
    to: float = 0
    cases: int = 100
    mix: str = "usual"
    """A key of MIXES."""
    wording: float | None = None
    """At temperature 0, a chance is the share of wordings that pass. Each side's log odds stray this far."""
    tuned: bool = False
    """The base's exact text passes every case that any wording does, as if its author had seen to it."""
    critical: bool = False
    """The changed cases are critical, and change under the exact text alone."""
    repeats: int = 1
    stored: bool = False
    stale: int = 0
    """This many cases, the changed ones first, failed in the baseline because the backend was broken."""
    drifted: int = 0
    """This many cases always passed in the baseline, and now with the chance `drifted_to` on both sides."""
    drifted_to: float = 0
    same_text: bool = False
    must_name: bool = False
    most_calls: float = float("inf")
    has_target: bool = True
    """False for a row that shows where the method ends."""


class Result(NamedTuple):
    verdicts: dict[str, float]
    failed: float
    found: float
    named: float
    calls: float
    rounds: int


class Chances(NamedTuple):
    """A case's chances to pass."""

    baseline: float
    exact: dict[str, float]
    varied: dict[str, float]


def _share(cases, passing, flaky, chance):
    between = [chance() for _ in range(round(cases * flaky))]
    return ([1] * round(cases * passing) + between + [0] * cases)[:cases]


MIXES = {
    "usual": lambda cases, dice: _share(cases, 0.7, 0.2, lambda: dice.uniform(0.3, 0.9)),
    "flaky": lambda cases, dice: _share(cases, 0, 1, lambda: dice.uniform(0.3, 0.9)),
    "passing": lambda cases, dice: [1] * cases,
    # The likeliest to pass once in a baseline and never again.
    "seldom": lambda cases, dice: _share(cases, 0, 1, lambda: dice.uniform(0.02, 0.2)),
    # GPT-4o's four recorded trials of τ-bench's 50 airline tasks.
    "tau": lambda cases, dice: ([1] * 10 + [0.75] * 4 + [0.5] * 10 + [0.25] * 12 + [0] * 14) * (cases // 50),
    # Like SmolLM2-360M on 60 questions: 42 pass, and any edit flips 3 or 4.
    "small model": lambda cases, dice: _share(cases, 0.62, 0.17, dice.random),
}

_ONE = Scenario("1 case always fails now", "regressed", 0.95, changed=1, most_calls=550)
_THREE = Scenario("3 cases fall to 0.05", "regressed", 0.95, changed=3, to=0.05, most_calls=550)
_BROAD = Scenario("30 cases fall to 0.7", "regressed", 0.90, changed=30, to=0.7, most_calls=550)
_CHANGES = [_ONE, _THREE, _BROAD]
_WORDING = Scenario("wording noise", cases=60, mix="small model", wording=0.5)
_TAU = Scenario("τ-bench's mix", cases=50, mix="tau")
_DRIFT = Scenario("", "drifted", 0.95, stored=True)


def _vary(scenario, how, **changes):
    return scenario._replace(name=f"{scenario.name}, {how}", **changes)


def _stored(scenario, **changes):
    return _vary(scenario, "stored baseline", stored=True, **changes)


def _stale(scenario, stale=30, **changes):
    name = f"baseline stale in {stale:,}"
    return _vary(scenario, name, stored=True, stale=stale, most_calls=float("inf"), **changes)


_NOTHING = Scenario("nothing")
SCENARIOS = [
    _NOTHING._replace(most_calls=550),
    _stored(_NOTHING, most_calls=250),
    _stale(_NOTHING, 20),
    _stale(_NOTHING, 100),
    _stored(_vary(_NOTHING, "evaluated again"), same_text=True, most_calls=250),
    _stored(_vary(_NOTHING, "10 cases"), cases=10),
    _stored(_vary(_NOTHING, "2,000 cases"), cases=2000, most_calls=5000),
    _stale(_vary(_NOTHING, "2,000 cases"), 2000, cases=2000),
    _vary(_NOTHING, "every case flaky", mix="flaky"),
    _stored(_vary(_NOTHING, "every case flaky"), mix="flaky"),
    _stored(_vary(_NOTHING, "every case seldom passes"), mix="seldom"),
    _vary(_NOTHING, "5 repeats", repeats=5),
    _stored(_vary(_NOTHING, "5 repeats"), repeats=5),
    _stored(Scenario("the provider, in 30 cases to 0.5"), drifted=30, drifted_to=0.5),
    _TAU,
    _stored(_TAU),
    _stale(_TAU, 25),
    _stored(_vary(_TAU, "1,000 cases"), cases=1000),
    _WORDING,
    _stored(_WORDING),
    _stale(_WORDING),
    _stored(_vary(_WORDING, "base tuned to the suite"), tuned=True),
    _stored(_vary(_WORDING, "twice as strong"), wording=1, has_target=False),
    _stored(_vary(_WORDING, "600 cases"), cases=600, has_target=False),
    _stored(_vary(_WORDING, "600 cases, base tuned"), cases=600, tuned=True, has_target=False),
    *_CHANGES,
    *map(_stored, _CHANGES),
    _stale(_ONE),
    _stale(_BROAD, at_least=0.85),
    *(_vary(each, "mirrored", expect="improved") for each in _CHANGES),
    _stored(_vary(_BROAD, "mirrored"), expect="improved"),
    _stored(_vary(_ONE, "wording noise"), cases=60, mix="small model", wording=0.5),
    _stored(_vary(_ONE, "τ-bench's mix"), cases=50, mix="tau"),
    _stored(Scenario("1 critical case fails under the exact text", "regressed", 0.95, 1), critical=True),
    _stored(Scenario("1 case falls to 0.33", "regressed", changed=1, to=1 / 3), has_target=False),
    _stale(Scenario("3 cases of 6 always fail now", "regressed", 1, 3, cases=6, mix="passing"), 3),
    Scenario("1 case of 2,000 always fails now", "regressed", 0.95, changed=1, cases=2000, must_name=True),
    Scenario("70 cases always fail now", "regressed", 0.95, changed=70),
    Scenario("every case always fails now", "regressed", 1, changed=100),
    Scenario("all 2,000 cases always fail now", "regressed", 1, changed=2000, cases=2000),
    _DRIFT._replace(name="3 cases of 6 drifted", at_least=1, drifted=3, cases=6, mix="passing"),
    _DRIFT._replace(name="10 cases drifted", drifted=10),
    _DRIFT._replace(name="10 cases drifted, evaluated again", drifted=10, same_text=True),
    _DRIFT._replace(name="10 cases drifted, τ-bench's mix", drifted=10, cases=50, mix="tau"),
    _DRIFT._replace(name="1 case drifted, 5 repeats", drifted=1, repeats=5),
    _DRIFT._replace(name="5 cases drifted", drifted=5, has_target=False),
    _DRIFT._replace(name="3 cases drifted", drifted=3, has_target=False),
]


def _chances(scenario, position, chance, dice):
    def worded(is_tuned):
        """A side's chances under its exact text, and with an inert line."""
        if scenario.wording is None or chance in (0, 1):
            return chance, chance
        odds = chance / (1 - chance) * exp(dice.gauss(0, scenario.wording))
        share = odds / (1 + odds)
        return int(is_tuned or dice.random() < share), share

    base, candidate = worded(scenario.tuned), worded(False)
    if position < scenario.changed:
        candidate = scenario.to, candidate[1] if scenario.critical else scenario.to
    if scenario.expect == "improved":
        base, candidate = candidate, base
    baseline = 0 if position < scenario.stale else base[0]
    if position < scenario.drifted:
        base = candidate = scenario.drifted_to, scenario.drifted_to
    return Chances(baseline, *({"base": base[text], "candidate": candidate[text]} for text in (0, 1)))


def _compare(scenario, dice):
    def ask(chance, times, so_far=(0, 0)):
        passed = chance * times if chance in (0, 1) else sum(dice.random() < chance for _ in range(times))
        return Tally(so_far[0] + passed, so_far[1] + times - passed)

    def answered(counts, side, kind, repeats):
        odds = chances[counts.case]
        if kind == "recheck":
            return counts._replace(recheck=ask(odds.exact[side], repeats))
        pair = getattr(counts, kind)
        tally = ask(getattr(odds, kind)[side], repeats, getattr(pair, side))
        return counts._replace(**{kind: pair._replace(**{side: tally})})

    # Real ids are digests, so their order says nothing about a case.
    ids = dice.sample(range(scenario.cases), scenario.cases)
    chances, cases = {}, {}
    for position, chance in enumerate(MIXES[scenario.mix](scenario.cases, dice)):
        case = ids[position]
        odds = chances[case] = _chances(scenario, position, chance, dice)
        first = Pair(ask(odds.baseline, scenario.repeats), ask(odds.exact["candidate"], scenario.repeats))
        if first.base.failed or first.candidate.failed:
            cases[case] = Counts(case, first, critical=scenario.critical and position < scenario.changed)

    calls, rounds = scenario.cases * scenario.repeats * (1 if scenario.stored else 2), 0
    budget = default_budget(scenario.cases)
    while True:
        evidence = Evidence(
            cases.values(), budget=budget, stored=scenario.stored, same_text=scenario.same_text
        )
        if not (batches := evidence.next_round()):
            break
        rounds += 1
        for side, kind, repeats, chosen in batches:
            calls += repeats * len(chosen)
            for case in chosen:
                cases[case] = answered(cases[case], side, kind, repeats)
    verdict, findings, *_ = evidence.conclude()
    really_changed = ids[: scenario.changed or scenario.drifted]
    named = any(findings.get(case) in ("broken", "fixed", "drifted") for case in really_changed)
    return verdict, named, calls, rounds


def simulate(scenario, trials):
    dice = random.Random(scenario.name)
    verdicts, named, calls, rounds = zip(*(_compare(scenario, dice) for _ in range(trials)), strict=True)
    shares = Counter({verdict: times / trials for verdict, times in Counter(verdicts).items()})
    failed = sum(verdict in FAILS_THE_GATE for verdict in verdicts) / trials
    if scenario.expect == "drifted":
        found = list(zip(verdicts, named, strict=True)).count(("incomplete", True)) / trials
    else:
        found = shares[scenario.expect]
    return Result(shares, failed, found, sum(named) / trials, sum(calls) / trials, max(rounds))


def meets_target(scenario, result, slack=0):
    """`slack` allows for the sampling error of a short run."""
    if result.calls > scenario.most_calls:
        return False
    if scenario.expect is None:
        return max(result.failed, result.verdicts["improved"]) <= FALSE_ALARMS + slack
    return min(result.found, result.named if scenario.must_name else 1) >= scenario.at_least - slack


def main(trials=4000):
    columns = [
        "Fails the gate",
        "`incomplete`",
        "`improved`",
        "Found",
        "Names a case",
        "Calls",
        "Most rounds",
    ]
    print(f"| What changed | Trials | {' | '.join(columns)} | Target |")
    print("|---" * (len(columns) + 3) + "|")
    missed = False
    for scenario in SCENARIOS:
        times = trials if scenario.cases <= 100 else max(1, trials // (40 if scenario.changed > 100 else 8))
        result = simulate(scenario, times)
        met = meets_target(scenario, result)
        missed |= scenario.has_target and not met
        shares = [result.failed, result.verdicts["incomplete"], result.verdicts["improved"]]
        cells = [
            scenario.name,
            f"{times:,}",
            *(f"{share:.1%}" for share in shares),
            *(f"{share:.1%}" if scenario.expect else "" for share in (result.found, result.named)),
            f"{result.calls:,.0f}",
            str(result.rounds),
            "none" if not scenario.has_target else "met" if met else "MISSED",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

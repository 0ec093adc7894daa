"""How often the verdict is right, on simulated suites whose truth is known.

    python -m benchmarks.verdicts [TRIALS]

Only the answers are simulated; domain/verdicts.py chooses the resamples and concludes. Exits with 1 if a
target is missed.
"""

import random
import sys
from collections import Counter
from typing import NamedTuple

from domain.verdicts.comparisons import ROUND
from domain.verdicts.evidence import Counts, Evidence, Pair, Tally, default_budget


class Scenario(NamedTuple):
    name: str
    at_least: float | None = None
    """How often the change must be found. None: nothing changed, and failing the gate is a false alarm."""
    changed: int = 0
    """This many cases, first those that always passed, now pass with the chance `to`."""
    to: float = 0
    cases: int = 100
    flaky: float = 0.2
    repeats: int = 1
    drifted: int = 0
    """This many cases always passed when the base was evaluated, and now half the time on both sides."""
    contemporary: bool = True
    mirrored: bool = False
    must_name: bool = False
    most_calls: float = float("inf")


class Result(NamedTuple):
    verdicts: dict[str, float]
    found: float
    named: float
    calls: float


_CHANGES = [
    Scenario("1 case always fails now", 0.95, changed=1, most_calls=550),
    Scenario("3 cases fall to 0.05", 0.95, changed=3, to=0.05, most_calls=550),
    Scenario("30 cases fall to 0.7", 0.90, changed=30, to=0.7, most_calls=550),
]
SCENARIOS = [
    Scenario("nothing changed", most_calls=550),
    *_CHANGES,
    *(each._replace(name=f"mirror of: {each.name}", mirrored=True) for each in _CHANGES),
    Scenario("nothing changed, 10 cases", cases=10),
    Scenario("nothing changed, 2,000 cases", cases=2000),
    Scenario("nothing changed, every case flaky", flaky=1),
    Scenario("nothing changed, 5 repeats", repeats=5),
    Scenario("nothing changed, the provider drifted", drifted=30, contemporary=False),
    Scenario("nothing changed, the provider drifted within the hour", drifted=30),
    Scenario("1 case of 2,000 always fails now", 0.95, changed=1, cases=2000, must_name=True),
    Scenario("70 cases always fail now", 0.95, changed=70),
    Scenario("every case always fails now", 1, changed=100),
    Scenario("all 2,000 cases always fail now", 1, changed=2000, cases=2000),
]


def _chances(scenario, dice):
    """Each case's chance to pass: for the base when it was evaluated, the base now, and the candidate."""
    flaky = round(scenario.cases * scenario.flaky)
    passing = round((scenario.cases - flaky) * 7 / 8)
    then = [1] * passing + [dice.uniform(0.3, 0.9) for _ in range(flaky)] + [0] * scenario.cases
    then = then[: scenario.cases]
    base = [0.5] * scenario.drifted + then[scenario.drifted :]
    candidate = [scenario.to] * scenario.changed + base[scenario.changed :]
    return (candidate, candidate, base) if scenario.mirrored else (then, base, candidate)


def _compare(scenario, dice):
    def ask(chance, times, so_far=(0, 0)):
        passed = chance * times if chance in (0, 1) else sum(dice.random() < chance for _ in range(times))
        return Tally(so_far[0] + passed, so_far[1] + times - passed)

    then, base, candidate = _chances(scenario, dice)
    # Real ids are digests, so their order says nothing about a case.
    ids = dice.sample(range(scenario.cases), scenario.cases)
    chances = dict(zip(ids, zip(base, candidate, strict=True), strict=True))
    cases = {}
    for case, before, after in zip(ids, then, candidate, strict=True):
        first = Pair(ask(before, scenario.repeats), ask(after, scenario.repeats))
        if first.fall:
            cases[case] = Counts(case, first)
    while True:
        evidence = Evidence(
            cases.values(), budget=default_budget(scenario.cases), contemporary=scenario.contemporary
        )
        if not (chosen := evidence.next_round()):
            break
        for case in chosen:
            sides = zip(chances[case], cases[case].fresh, strict=True)
            fresh = Pair(*(ask(chance, ROUND, so_far) for chance, so_far in sides))
            cases[case] = cases[case]._replace(fresh=fresh)
    conclusion = evidence.conclude()
    named = any(conclusion.findings.get(case) in ("broken", "fixed") for case in ids[: scenario.changed])
    calls = 2 * scenario.cases * scenario.repeats + sum(each.calls for each in cases.values())
    return conclusion.verdict, named, calls


def simulate(scenario, trials):
    dice = random.Random(scenario.name)
    verdicts, named, calls = zip(*(_compare(scenario, dice) for _ in range(trials)), strict=True)
    shares = Counter({verdict: times / trials for verdict, times in Counter(verdicts).items()})
    if scenario.at_least is None:
        found = shares["regressed"] + shares["mixed"]
    else:
        found = shares["improved" if scenario.mirrored else "regressed"]
    return Result(shares, found, sum(named) / trials, sum(calls) / trials)


def meets_target(scenario, result):
    if result.calls > scenario.most_calls:
        return False
    if scenario.at_least is None:
        return max(result.found, result.verdicts["improved"]) <= 0.05
    return min(result.found, result.named if scenario.must_name else 1) >= scenario.at_least


def main(trials=4000):
    verdicts = ["regressed", "improved", "mixed", "incomplete"]
    print(f"| Scenario | Trials | {' | '.join(verdicts)} | Names a changed case | Calls | Target |")
    print("|---" * 9 + "|")
    missed = False
    for scenario in SCENARIOS:
        times = trials if scenario.cases <= 100 else trials // (40 if scenario.changed > 100 else 4)
        result = simulate(scenario, times)
        met = meets_target(scenario, result)
        missed |= not met
        shares = " | ".join(f"{result.verdicts[verdict]:.1%}" for verdict in verdicts)
        named = f"{result.named:.1%}" if scenario.changed else ""
        print(
            f"| {scenario.name} | {times:,} | {shares} | {named} | {result.calls:,.0f} "
            f"| {'met' if met else 'MISSED'} |",
            flush=True,
        )
    return missed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

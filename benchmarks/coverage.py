"""How often coverage is right, and what it costs, on simulated agents whose truth is known.

    python -m benchmarks.coverage [TRIALS]

Only the answers are simulated; domain/verdicts/ablation.py chooses what to ask and concludes. Exits with 1
if a target is missed.
"""

import random
import sys
from collections import Counter, defaultdict
from functools import cache
from math import exp
from typing import NamedTuple

from benchmarks.verdicts import FALSE_ALARMS, MIXES
from domain.verdicts.ablation import Ablation
from domain.verdicts.coverage import BASE, EXACT, default_budget, edited
from domain.verdicts.significance import Tally


class Scenario(NamedTuple):
    name: str
    expect: str | None = None
    """`tested` or `harmful`, of the rules that matter. The others are needless."""
    matter: int = 0
    changed: int = 0
    """Each rule that matters has this many steady cases, whose chance is `to` on the worse side."""
    to: float = 0
    at_least: float = 0
    named: bool = False
    """Those cases name their rule."""
    rules: int = 10
    cases: int = 100
    mix: str = "usual"
    wording: float | None = None
    """As in benchmarks/verdicts.py: each side's log odds stray this far, under all its rewordings alike."""
    tuned: bool = False
    brittle: int = 0
    """This many cases pass or fail by a coin toss for each list of rules. No other line moves them."""
    unlucky: int = 0
    """This many do the same, but always fail with the agent's own list."""
    lucky: int = 0
    """This many do the same, but always pass with it."""
    stored: bool = False
    budget: int | None = None
    has_target: bool = True
    """False for a row that shows where the method ends."""


class Result(NamedTuple):
    needless: Counter
    """The share of each status among the needless rules."""
    found: float
    calls: float
    rounds: int


def _vary(scenario, how, **changes):
    return scenario._replace(name=f"{scenario.name}, {how}", **changes)


_STEADY = Scenario("10 needless rules, steady cases", mix="passing")
_NEEDLESS = Scenario("10 needless rules")
_WORDING = _vary(_NEEDLESS, "wording noise", cases=60, mix="small model", wording=0.5)
_HALF = Scenario("5 rules hold 3 cases each", "tested", 5, 3, at_least=0.95)
_ONE = Scenario("5 rules hold 1 case each", "tested", 5, 1, at_least=0.95)
_HARM = Scenario("1 rule breaks 1 case", "harmful", 1, 1, at_least=0.9)
SCENARIOS = [
    _STEADY,
    _vary(_STEADY, "stored baseline", stored=True),
    _NEEDLESS,
    _vary(_NEEDLESS, "stored baseline", stored=True),
    _vary(_NEEDLESS, "every case flaky", mix="flaky"),
    _vary(_NEEDLESS, "τ-bench's mix", cases=50, mix="tau"),
    _vary(_NEEDLESS, "budget 1,000", budget=1000),
    _WORDING,
    _vary(_WORDING, "base tuned to the suite", tuned=True),
    _vary(_WORDING, "twice as strong", wording=1, has_target=False),
    _vary(_WORDING, "600 cases", cases=600),
    _vary(_WORDING, "600 cases, base tuned", cases=600, tuned=True, has_target=False),
    _vary(_WORDING, "3 cases that half of all edits fix", unlucky=3),
    _vary(_WORDING, "3 cases that half of all edits break", lucky=3),
    _vary(_WORDING, "1 brittle case", brittle=1),
    _vary(_WORDING, "5 brittle cases", brittle=5),
    _vary(_WORDING, "15 brittle cases", brittle=15, has_target=False),
    _vary(_HALF, "steady cases", mix="passing"),
    _vary(_HALF, "steady cases that name them", mix="passing", named=True),
    Scenario("10 rules hold 3 steady cases that name them", "tested", 10, 3, 0, 1, True, mix="passing"),
    _HALF,
    _vary(_HALF, "which fall to 0.05", to=0.05),
    _ONE,
    _vary(_ONE, "wording noise", cases=60, mix="small model", wording=0.5),
    _vary(_ONE, "5 brittle cases", cases=60, mix="small model", wording=0.5, brittle=5),
    _vary(_ONE, "τ-bench's mix", cases=50, mix="tau"),
    _vary(_ONE, "which falls to 0.33", to=1 / 3, has_target=False),
    Scenario("1 rule holds 70 cases", "tested", 1, 70, at_least=0.95),
    Scenario("2 rules hold 30 cases each, which fall to 0.7", "tested", 2, 30, 0.7, 0.8),
    _HARM,
    _vary(_HARM, "wording noise", cases=60, mix="small model", wording=0.5),
    Scenario("1 rule makes 30 cases fall to 0.7", "harmful", 1, 30, 0.7, has_target=False),
]


class _Agent:
    """Its cases are known by their position in the mix."""

    def __init__(self, scenario, dice):
        self._scenario, self._dice = scenario, dice
        self._mix = MIXES[scenario.mix](scenario.cases, dice)
        self._chances, self._toss = cache(self._worded), cache(lambda *_: dice.randrange(2))

    def rule_of(self, position):
        rule = position // self._scenario.changed + 1 if self._scenario.changed else None
        return rule if rule and rule <= self._scenario.matter else None

    def answer(self, side, wording, position, times):
        scenario = self._scenario
        if rule := self.rule_of(position):
            chance = scenario.to if (side == rule) == (scenario.expect == "tested") else 1
        elif position >= scenario.cases - scenario.brittle - scenario.unlucky - scenario.lucky:
            chance = self._brittle(side, wording, scenario.cases - 1 - position)
        else:
            chance = self._chances(side, position)[wording != EXACT]
        passed = sum(self._dice.random() < chance for _ in range(times))
        return Tally(passed, times - passed)

    def _brittle(self, side, wording, number):
        """It goes by the list of rules that the service would send."""
        scenario = self._scenario
        rules = [str(rule) for rule in range(1, scenario.rules + 1)]
        sent = edited(rules, None if side == BASE else str(side), wording)
        if sent == rules and number < scenario.unlucky + scenario.lucky:
            return number < scenario.lucky
        return self._toss(number, *sent)

    def _worded(self, side, position):
        """A side's chances under its exact text, and reworded."""
        chance, scenario = self._mix[position], self._scenario
        if scenario.wording is None or chance in (0, 1):
            return chance, chance
        odds = chance / (1 - chance) * exp(self._dice.gauss(0, scenario.wording))
        share = odds / (1 + odds)
        return int((scenario.tuned and side == BASE) or self._dice.random() < share), share


def measure(scenario, dice):
    """Each rule's outcome, the answers asked for, and the rounds."""
    # Real ids are digests, so their order says nothing about a case.
    positions = dict(enumerate(dice.sample(range(scenario.cases), scenario.cases)))
    agent, named = _Agent(scenario, dice), defaultdict(list)
    for case, position in positions.items() if scenario.named else ():
        named[agent.rule_of(position)].append(case)
    stored = {case: agent.answer(BASE, EXACT, at, 1) for case, at in positions.items() if scenario.stored}
    ablation = Ablation(list(positions), named, stored, {}, {})
    budget = scenario.budget or default_budget(scenario.rules, scenario.cases)
    outcomes, calls, rounds = {}, 0, 0
    while True:
        pending = [rule for rule in range(1, scenario.rules + 1) if rule not in outcomes]
        settled, asks = ablation.next_round(pending, budget - calls)
        outcomes |= settled
        if not asks:
            return outcomes, calls, rounds
        rounds += 1
        for series, cases in asks.items():
            calls += series.repeats * len(cases)
            for case in cases:
                tally = agent.answer(*series, positions[case], series.repeats)
                ablation.answers.setdefault(series, {})[case] = tally
                if series.side != BASE and series.wording == EXACT:
                    before = ablation.without_any.get(case, Tally())
                    ablation.without_any[case] = Tally(*map(sum, zip(before, tally, strict=True)))


def simulate(scenario, trials):
    dice = random.Random(scenario.name)
    outcomes, calls, rounds = zip(*(measure(scenario, dice) for _ in range(trials)), strict=True)
    statuses = [(rule <= scenario.matter, each.status) for found in outcomes for rule, each in found.items()]
    needless = [status for matters, status in statuses if not matters]
    shares = Counter({status: times / len(needless) for status, times in Counter(needless).items()})
    found = statuses.count((True, scenario.expect)) / max(1, trials * scenario.matter)
    return Result(shares, found, sum(calls) / trials, max(rounds))


def meets_target(scenario, result):
    is_wrong = result.needless["tested"] + result.needless["harmful"]
    return is_wrong <= FALSE_ALARMS and result.found >= scenario.at_least


def main(trials=400):
    columns = ["Needless: `tested`", "`harmful`", "`unmeasured`", "Found", "Calls", "Most rounds"]
    print(f"| Agent | Trials | {' | '.join(columns)} | Target |")
    print("|---" * (len(columns) + 3) + "|")
    missed = False
    for scenario in SCENARIOS:
        times = trials if scenario.cases <= 100 else max(1, trials // 4)
        result = simulate(scenario, times)
        met = meets_target(scenario, result)
        missed |= scenario.has_target and not met
        cells = [
            scenario.name,
            f"{times:,}",
            *(f"{result.needless[status]:.1%}" for status in ("tested", "harmful", "budget")),
            f"{result.found:.1%}" if scenario.expect else "",
            f"{result.calls:,.0f}",
            str(result.rounds),
            "none" if not scenario.has_target else "met" if met else "MISSED",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""How often the flag for a worse version is raised, in seeded simulations of traffic.

    python -m benchmarks.production

The product's own tallies and test are looked at after every 100 runs. Exits with 1 if equal versions are
flagged over 5% of the time, or a rise in bad feedback from 10% to 15% is found under 90% of the time.
"""

import argparse
import random
import sys
from collections import defaultdict
from itertools import chain, cycle, islice, repeat

from domain.monitoring.flags import COUNTERS, VOICES, revoted, rises

LOOK_EVERY, RATED_RUNS = 100, 2_500
FALSE_ALARMS, POWER = 0.05, 0.9
ERRORS, BROKEN = 0.02, 0.05
_SILENT = dict.fromkeys(chain(*COUNTERS.values()), 0)


def _user(rng, temper=1):
    """A voice, and how much more often than the average it has trouble. Many never complain."""
    return rng.randrange(VOICES), temper * 10 * rng.betavariate(0.5, 4.5)


def strangers(rng):
    """Each run has a user of its own."""
    return lambda version: _user(rng)


def regulars(rng):
    """10,000 users come back at random."""
    known = defaultdict(lambda: _user(rng))
    return lambda version: known[rng.randrange(10_000)]


def a_loud_few(rng, same=True, temper=1, few=5):
    """Five users write 80% of the feedback."""
    loud = defaultdict(lambda: _user(rng, temper))
    return lambda version: loud[same or version, rng.randrange(few)] if rng.random() < 0.8 else _user(rng)


def another_loud_few(rng):
    """Each version has its own five."""
    return a_loud_few(rng, same=False)


def a_loud_and_grumpy_few(rng):
    """The five complain three times as often as the rest."""
    return a_loud_few(rng, temper=3)


def a_grumpy_hundred(rng):
    """They are most of a new version's voices, and few of an old one's."""
    return a_loud_few(rng, temper=3, few=100)


def a_small_team(rng):
    """Each version has 50 users of its own, and no others."""
    known = defaultdict(lambda: _user(rng))
    return lambda version: known[version, rng.randrange(50)]


CROWDS = [
    *(strangers, regulars, a_loud_few, another_loud_few),
    *(a_loud_and_grumpy_few, a_grumpy_hundred, a_small_team),
]
HELD_TO_POWER = [strangers, regulars]
ORDERS = {
    "side by side": lambda runs: islice(cycle((1, 2)), 2 * runs),
    "in turn": lambda runs: chain(repeat(1, runs), repeat(2, runs)),
}


def is_flagged(rng, crowd, order, bad_rates, runs):
    """On any measure. Every run is rated and judged, and only the feedback may differ."""
    next_user, voices, tallies = crowd(rng), {}, {1: {}, 2: {}}
    looked_at = {}
    for number, version in enumerate(ORDERS[order](runs), 1):
        voice, temper = next_user(version)
        counters = voices.setdefault((version, voice), dict(_SILENT))
        if (version, voice) not in looked_at:
            looked_at[version, voice] = dict(counters)
        for (bad, among), rate in zip(
            COUNTERS.values(), (bad_rates[version - 1], ERRORS, BROKEN), strict=True
        ):
            counters[among] += 1
            counters[bad] += rng.random() < rate * temper
        if number % LOOK_EVERY == 0:
            for key, before in looked_at.items():
                tallies[key[0]] = revoted(tallies[key[0]], before, voices[key])
            looked_at.clear()
            if any(rises(tallies)):
                return True
    return False


def flagged_share(crowd, order, bad_rates, runs, trials):
    rng = random.Random(f"{crowd.__name__} {order} {bad_rates}")
    return sum(is_flagged(rng, crowd, order, bad_rates, runs) for _ in range(trials)) / trials


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.production", description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="for each figure")
    parser.add_argument("--runs", type=int, default=5_000, help="of each of two equal versions")
    args, is_met = parser.parse_args(), True
    print("| Users | Versions | Equal versions flagged | 10% to 15% found |\n|---|---|---|---|")
    for crowd in CROWDS:
        for order in ORDERS:
            false = flagged_share(crowd, order, (0.1, 0.1), args.runs, args.trials)
            found = flagged_share(crowd, order, (0.1, 0.15), RATED_RUNS, args.trials)
            is_met &= false <= FALSE_ALARMS and (found >= POWER or crowd not in HELD_TO_POWER)
            print(f"| {crowd.__name__.replace('_', ' ')} | {order} | {false:.1%} | {found:.1%} |", flush=True)
    return not is_met


if __name__ == "__main__":
    sys.exit(main())

"""What is measured: the cases, how the model behaves, and how fast an ideal client would finish."""

import heapq
import math
import random
from dataclasses import dataclass
from typing import Literal

NOTE = "Say the word."
# What the model calls, one in each turn, before it answers. The second call's result must be `NOTE`.
CALLS: list[tuple[str, dict[str, str]]] = [
    ("list_files", {"path": "."}),
    ("read_file", {"path": "note.txt"}),
    ("write_file", {"path": "done.txt", "content": "Said."}),
]


def code_word(case: int) -> str:
    return f"code-{case:06}"


def make_cases(count: int) -> list[tuple[str, str]]:
    """Each case's input, and the substring that its answer must contain."""
    return [(f"Repeat the code word {code_word(case)}.", code_word(case)) for case in range(count)]


def passes(case: int) -> bool:
    """Every tenth answer is wrong, so a tool's totals show that it really graded them."""
    return case % 10 != 9


class TokenBucket:
    """Refills steadily and holds one second's worth of requests."""

    def __init__(self, per_minute: int) -> None:
        self.rate = self.tokens = per_minute / 60
        self.updated = 0.0

    def wait(self, now: float) -> float:
        self.tokens = min(self.rate, self.tokens + (now - self.updated) * self.rate)
        self.updated = now
        return max(0, (1 - self.tokens) / self.rate)

    def take(self) -> None:
        self.tokens -= 1


class FixedWindow:
    """Grants a whole minute's requests at once, at the start of each minute."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self.minute = self.used = 0

    def wait(self, now: float) -> float:
        if now // 60 > self.minute:
            self.minute, self.used = int(now // 60), 0
        return 0 if self.used < self.per_minute else 60 - now % 60

    def take(self) -> None:
        self.used += 1


@dataclass(frozen=True)
class Behaviour:
    latency: float = 0
    """Mean seconds for an answer."""
    sigma: float = 0
    """Above 0, latency is lognormal with this shape."""
    cap: int | None = None
    """Requests admitted at once; the rest get 429."""
    per_minute: int | None = None
    fixed_window: bool = False
    """Enforce `per_minute` by the minute, not with a token bucket."""
    error_share: float = 0
    """The share of admitted requests that get 500, at once."""
    serial: bool = False
    """Answer one request at a time and queue the rest, as a local model does."""

    # Chance is seeded by the case, so every tool and every run meets the same luck.
    def latency_of(self, case: int) -> float:
        if not self.sigma:
            return self.latency
        return self.latency * random.Random(case).lognormvariate(-(self.sigma**2) / 2, self.sigma)

    def breaks(self, case: int, attempt: int) -> bool:
        return self.error_share > 0 and random.Random(f"{case}/{attempt}").random() < self.error_share

    def rate_limit(self) -> TokenBucket | FixedWindow | None:
        if self.per_minute is None:
            return None
        return (FixedWindow if self.fixed_window else TokenBucket)(self.per_minute)


@dataclass(frozen=True)
class Scenario:
    behaviour: Behaviour
    cases: int = 1000
    concurrency: int | None = None
    """None leaves each tool at its default."""
    peers: bool = False
    runs: int = 3
    """One is enough where a run takes minutes, or the provider alone sets the time."""
    tools: Literal["mocked", "workspace"] | None = None
    """What answers `CALLS` in Evaluable. Of the peers only Inspect AI takes part, with Python functions."""

    @property
    def turns(self) -> int:
        return 1 + len(CALLS) if self.tools else 1

    def is_for(self, peer: str) -> bool:
        return self.peers and (not self.tools or peer == "inspect-ai")

    def limit(self) -> float:
        """Seconds for a client that has no overhead, knows the limits and sends the calls turn by turn."""
        model = self.behaviour
        width = min(1 if model.serial else math.inf, model.cap or math.inf, self.concurrency or math.inf)
        rate_limit = model.rate_limit()
        now = 0.0
        ends: list[float] = []
        answered = [0.0] * self.cases
        for case in [*range(self.cases)] * self.turns:
            now = max(now, answered[case])
            if len(ends) >= width:
                now = max(now, heapq.heappop(ends))
            if rate_limit:
                now += rate_limit.wait(now)
                rate_limit.wait(now)  # brings it up to the new time
                rate_limit.take()
            answered[case] = now + model.latency_of(case)
            heapq.heappush(ends, answered[case])
        return max(ends)


SCENARIOS = {
    "A": Scenario(Behaviour(), concurrency=64, peers=True),
    "B": Scenario(Behaviour(latency=0.5), concurrency=64, peers=True),
    "C": Scenario(Behaviour(latency=0.5, cap=32), peers=True),
    "C-64": Scenario(Behaviour(latency=0.5, cap=32), concurrency=64, peers=True),
    "D": Scenario(Behaviour(latency=0.5, error_share=0.1), concurrency=64, peers=True),
    "E": Scenario(Behaviour(), cases=20, peers=True),
    "F": Scenario(Behaviour(), cases=500, concurrency=64, peers=True, tools="mocked"),
    "F-slow": Scenario(Behaviour(latency=0.5), cases=500, concurrency=64, peers=True, tools="mocked"),
    "F-workspace": Scenario(Behaviour(), cases=500, concurrency=64, peers=True, tools="workspace"),
    # Scaled so that the provider is the bottleneck: a limit of 16 s or more, under 150 cases a second.
    "cap-4": Scenario(Behaviour(latency=0.25, cap=4), cases=256),
    "cap-200": Scenario(Behaviour(latency=2, cap=200), cases=2000),
    "rpm-bucket": Scenario(Behaviour(latency=0.5, per_minute=3000)),
    "rpm-window": Scenario(Behaviour(latency=0.5, per_minute=600, fixed_window=True), runs=1),
    "heavy-tail": Scenario(Behaviour(latency=0.5, sigma=1, cap=32)),
    "serial": Scenario(Behaviour(latency=0.25, serial=True), cases=64, runs=1),
    "10k": Scenario(Behaviour(), cases=10_000, concurrency=64),
    "100k": Scenario(Behaviour(), cases=100_000, concurrency=64, runs=1),
}

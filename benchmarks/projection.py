"""Records the rounds of a search, and projects their time on matrices and clusters larger than any at hand.

All times are CPU times, so a busy machine changes them little.
"""

import math
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from typing import Any
from unittest.mock import patch

import numpy as np

from dbicl import Threads
from dbicl.engine.held import Held, size_of
from dbicl.engine.packing import FAN_IN
from dbicl.engine.runner import Engine
from dbicl.engine.threads import ThreadRunner

LINK_BYTES_PER_SECOND = 1.25e9
"""Assumed, not measured: the scheduler has a 10 Gbit/s link, and all arguments and results cross it."""


@dataclass
class Rounds:
    """The totals of all rounds that call one function in one stage."""

    n_rounds: float = 0
    n_calls: float = 0
    n_combines: float = 0
    seconds: float = 0
    n_bytes: float = 0


@dataclass(frozen=True)
class Overheads:
    """The scheduler's and the client's CPU time, which no number of workers shares."""

    per_round: float
    per_task: float

    @classmethod
    def measure(cls, client: Any) -> "Overheads":
        """From rounds of empty tasks on a local cluster, whose scheduler is in this process."""

        def cost(n_rounds: int, n_tasks: int) -> float:
            start = time.process_time()
            for _ in range(n_rounds):
                engine.gather(abs, [(0,)] * n_tasks)
            return (time.process_time() - start) / n_rounds / n_tasks

        with Engine(client, progress=False) as engine:
            cost(1, 1)
            return cls(cost(20, 1), cost(2, 250))


@dataclass
class Trace:
    serial: float = 0
    """The client's own time, between rounds."""
    rounds: dict[tuple[str, str], Rounds] = field(default_factory=lambda: defaultdict(Rounds))

    @property
    def work(self) -> float:
        return self.serial + sum(each.seconds for each in self.rounds.values())

    def grown(self, smaller: "Trace", n_steps: float) -> "Trace":
        """Each total goes on growing as it did from ``smaller`` to this, for ``n_steps`` more such steps."""

        def grow(before: float, now: float) -> float:
            return now * max(1.0, now / before) ** n_steps if before else now

        rounds = {
            name: Rounds(*map(grow, astuple(smaller.rounds.get(name, each)), astuple(each)))
            for name, each in self.rounds.items()
        }
        return Trace(grow(smaller.serial, self.serial), rounds)

    def projected(self, n_workers: int, n_partitions: int, n_bundles: int, overheads: Overheads) -> float:
        """On workers of one thread, with the partitions in ``n_bundles``."""
        seconds = self.serial
        for each in self.rounds.values():
            n_tasks, n_combines = each.n_calls / each.n_rounds, each.n_combines / each.n_rounds
            if n_tasks >= n_partitions / 2:
                n_tasks, n_combines = (each * n_bundles / n_partitions for each in (n_tasks, n_combines))
            work = each.seconds / each.n_rounds / n_tasks * math.ceil(n_tasks / n_workers)
            scheduling = (n_tasks + n_combines) * overheads.per_task
            seconds += each.n_rounds * (overheads.per_round + max(work, scheduling))
            seconds += each.n_bytes / LINK_BYTES_PER_SECOND
        return seconds


def trace(search: Callable[..., Any]) -> Trace:
    """Run ``search(client=...)`` on one thread."""
    recorded, depth = Trace(), 0

    @contextmanager
    def new_round(runner: Any, function: Any, calls: Sequence[Sequence[Any]]) -> Iterator[Rounds]:
        nonlocal depth
        if depth or not calls:
            yield Rounds()
            return
        stage = runner._progress.stage.rstrip("0123456789.% ")
        each, start, depth = recorded.rounds[stage, getattr(function, "__name__", "")], time.process_time(), 1
        yield each
        each.seconds, depth = each.seconds + time.process_time() - start, 0
        each.n_rounds, each.n_calls = each.n_rounds + 1, each.n_calls + len(calls)
        # A pickle holds an object that many calls share once, much as a graph does.
        each.n_bytes += len(pickle.dumps([x for call in calls for x in call if not isinstance(x, Held)], 5))
        recorded.serial -= time.process_time() - start

    class Recorder(ThreadRunner):
        def hold(self, function: Any, calls: Any) -> Any:
            with new_round(self, function, calls):
                return super().hold(function, calls)

        def gather(self, function: Any, calls: Any) -> Any:
            with new_round(self, function, calls) as each:
                results = super().gather(function, calls)
                each.n_bytes += size_of(results)
            return results

        def reduce(self, function: Any, groups: Any, combine: Any) -> Any:
            with new_round(self, function, [call for calls in groups for call in calls]) as each:
                results = super().reduce(function, groups, combine)
                each.n_bytes += size_of(results)
                each.n_combines += np.sum([len(calls) - 1 for calls in groups]) / (FAN_IN - 1)
            return results

        def hold_blocks(self, blocks: Any, function: Any, calls: Any) -> Any:
            with new_round(self, function, calls):
                return super().hold_blocks(blocks, function, calls)

    with patch("dbicl.engine.runner.ThreadRunner", Recorder):
        start = time.process_time()
        search(client=Threads(1))
        elapsed = time.process_time() - start
    recorded.serial += elapsed
    return recorded

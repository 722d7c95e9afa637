"""Records the rounds of a search, and projects their time on clusters larger than any at hand."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from benchmarks.harness import warm
from dbicl import Threads
from dbicl.engine.held import FAN_IN, Held, size_of
from dbicl.engine.runner import Engine
from dbicl.engine.threads import ThreadRunner

LINK_BYTES_PER_SECOND = 1.25e9
"""Assumed, not measured: the scheduler has a 10 Gbit/s link, and all arguments and results cross it."""


@dataclass
class Round:
    stage: str
    name: str
    tasks: list[float] = field(default_factory=list)
    combines: list[float] = field(default_factory=list)
    seconds: float = 0.0
    n_bytes: int = 0


@dataclass(frozen=True)
class Overheads:
    per_round: float
    per_task: float
    """The scheduler's and the client's CPU time, which no number of workers shares."""
    per_task_on_worker: float

    @classmethod
    def measure(cls, client: Any) -> "Overheads":
        """From rounds of empty tasks on a local cluster, whose scheduler is in this process."""

        def clocks() -> tuple[float, float]:
            return time.process_time(), sum(client.run(time.process_time).values())

        n_tasks = 500
        with Engine(client, progress=False) as engine:
            per_round = warm(lambda: engine.gather(abs, [(0,)])).seconds
            before = clocks()
            engine.gather(abs, [(0,)] * n_tasks)
            here, there = ((end - start) / n_tasks for start, end in zip(before, clocks(), strict=True))
        return cls(per_round, here, there)


@dataclass
class Trace:
    n_workers: int
    rounds: list[Round] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def serial(self) -> float:
        """The client's own time, between rounds."""
        return self.seconds - sum(each.seconds for each in self.rounds)

    def projected(self, overheads: Overheads) -> float:
        return self.serial + sum(self._round(each, overheads) for each in self.rounds if each.tasks)

    def _round(self, each: Round, overheads: Overheads) -> float:
        n_tasks = len(each.tasks) + len(each.combines)
        work = max((each.seconds + n_tasks * overheads.per_task_on_worker) / self.n_workers, max(each.tasks))
        scheduling = n_tasks * overheads.per_task
        tree = max(each.combines, default=0) * math.ceil(math.log(len(each.tasks), FAN_IN))
        return overheads.per_round + max(work, scheduling) + tree + each.n_bytes / LINK_BYTES_PER_SECOND


def trace(search: Callable[..., Any], n_workers: int) -> Trace:
    """Run ``search(client=...)`` on one thread, with its work batched as for ``n_workers``."""
    recorded = Trace(n_workers)

    @contextmanager
    def new_round(runner: Any, function: Any, calls: Sequence[Sequence[Any]]) -> Iterator[Round]:
        each = Round(runner._progress.stage, getattr(function, "__name__", "task"))
        recorded.rounds.append(each)
        start = time.perf_counter()
        yield each
        each.seconds = time.perf_counter() - start
        sent = {id(value): value for call in calls for value in call if not isinstance(value, Held)}
        each.n_bytes += sum(map(size_of, sent.values()))
        # Measuring is no part of the client's time.
        recorded.seconds -= time.perf_counter() - start - each.seconds

    def timed(function: Any, times: list[float], moved: Round | None = None) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            times.append(time.perf_counter() - start)
            if moved:
                moved.n_bytes += size_of(result)
            return result

        return call

    class Recorder(ThreadRunner):
        def hold(self, function: Any, calls: Any) -> Any:
            with new_round(self, function, calls) as each:
                return super().gather(timed(lambda *call: self._kept(function, *call), each.tasks), calls)

        def gather(self, function: Any, calls: Any) -> Any:
            with new_round(self, function, calls) as each:
                return super().gather(timed(function, each.tasks, each), calls)

        def reduce(self, function: Any, groups: Any, combine: Any) -> Any:
            with new_round(self, function, [call for calls in groups for call in calls]) as each:
                return super().reduce(
                    timed(function, each.tasks, each), groups, timed(combine, each.combines)
                )

        def hold_blocks(self, blocks: Any, function: Any, calls: Any) -> Any:
            with new_round(self, function, calls) as each:
                held = super().hold_blocks(blocks, function, calls)
            each.tasks = [each.seconds / len(calls)] * len(calls)
            return held

    with patch("dbicl.engine.runner.ThreadRunner", Recorder), patch.object(Engine, "n_threads", n_workers):
        start = time.perf_counter()
        search(client=Threads(1))
        elapsed = time.perf_counter() - start
    recorded.seconds += elapsed
    return recorded

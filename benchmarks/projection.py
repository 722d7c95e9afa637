"""Records the rounds of a search, and projects their time on matrices and clusters larger than any at hand.

All times are CPU times, so a busy machine changes them little.
"""

import math
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from dbicl import Threads
from dbicl.engine.held import Held, size_of
from dbicl.engine.packing import fan_in
from dbicl.engine.runner import Engine
from dbicl.engine.threads import ThreadRunner

LINK_BYTES_PER_SECOND = 1.25e9
"""Assumed, not measured: each host has a 10 Gbit/s link."""


class Step(NamedTuple):
    """The totals of all rounds that call one function in one stage."""

    n_rounds: float = 0
    n_calls: float = 0
    work: float = 0
    serial: float = 0
    """The client's own time before those rounds."""
    sent: float = 0
    """Bytes of arguments and of results, which cross the client's link."""
    combined: float = 0
    """Bytes of the results of reductions, which also cross each level of their tree."""
    announced: float = 0
    """What the callers of reductions said of those bytes, which sets how many results meet at a time."""
    bundled: float = 0
    """Not 0 if the calls are on the matrix's own partitions, of which a cluster takes several in one task."""


Trace = dict[tuple[str, str], Step]

_LEAST_SECONDS = 0.002
"""Shorter times are mostly noise, and say nothing of how they grow."""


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
            return cls(cost(20, 1), cost(5, 100))


def grown(traces: Sequence[Trace], sizes: Sequence[int]) -> Trace:
    """The first trace at the last size, if it grows as the second does to the third. Sizes are of one axis.

    Rounds, calls and work follow a power of the size, the square at most. The client never sees the matrix,
    so its time and its bytes follow a line.
    """
    base, smaller, larger, full = sizes
    n_times, n_steps = math.log(full / base, larger / smaller), (full - base) / (larger - smaller)

    def grow(name: tuple[str, str]) -> Step:
        own, before, after = (np.array(each.get(name, Step())) for each in traces)
        ratios = after[:3] / np.maximum(before[:3], _LEAST_SECONDS) if before.any() else np.ones(3)
        powers = own[:3] * ratios.clip(1, (larger / smaller) ** 2) ** n_times
        lines = own[3:-1] + np.maximum(after - before, 0)[3:-1] * (n_steps if before.any() else 1)
        totals = np.maximum(np.append(powers, lines), after[:-1])
        return Step(*totals)._replace(bundled=(own if own.any() else after)[-1])

    return {name: grow(name) for name in traces[0] | traces[2]}


def projected(step: Step, n_workers: int, n_partitions: int, n_bundles: int, overheads: Overheads) -> float:
    """Seconds on workers of one thread. Nothing overlaps but the scheduling of tasks with their work."""
    if not step.n_rounds:
        return step.serial
    n_calls = max(1, round(step.n_calls / step.n_rounds))
    n_tasks = max(min(n_calls, n_bundles), n_calls * n_bundles / n_partitions) if step.bundled else n_calls
    width = fan_in(step.announced / step.n_rounds)
    n_levels = math.ceil(math.log(n_tasks, width)) * bool(step.combined)
    work = step.work / step.n_rounds * math.ceil(n_tasks / n_workers) / n_tasks
    scheduling = n_tasks * (1 + bool(step.combined) / (width - 1)) * overheads.per_task
    n_bytes = step.sent + step.combined * n_levels * (min(n_tasks, width) - 1)
    rounds = step.n_rounds * (overheads.per_round * (1 + n_levels) + max(work, scheduling))
    return step.serial + rounds + n_bytes / LINK_BYTES_PER_SECOND


def trace(search: Callable[..., Any]) -> Trace:
    """Run ``search(client=...)`` on one thread."""
    totals: dict[tuple[str, str], Any] = defaultdict(lambda: np.zeros(len(Step._fields)))
    is_inside, clock = False, time.process_time()

    def recording(kind: str) -> Callable[..., Any]:
        run = getattr(ThreadRunner, kind)

        def record(runner: Any, *args: Any) -> Any:
            nonlocal is_inside, clock
            function, calls = args[1:] if kind == "hold_blocks" else args[:2]
            calls = list(chain.from_iterable(calls)) if kind == "reduce" else calls
            if is_inside or not calls:
                return run(runner, *args)
            is_inside, start = True, time.process_time()
            results = run(runner, *args)
            is_inside, work = False, time.process_time() - start
            # A pickle holds an object that many calls share once, as a graph does.
            n_out = len(pickle.dumps([x for call in calls for x in call if not isinstance(x, Held)], 5))
            n_in = 0 if kind.startswith("hold") else size_of(results)
            name = runner._progress.stage.rstrip("0123456789.% "), getattr(function, "__name__", "")
            held = [x.whole or x for x in calls[0] if isinstance(x, Held)]
            bundled = kind == "hold_blocks" or any(hasattr(each, "bundled") for each in held)
            for each in results if bundled and kind.startswith("hold") and name[1] != "_stack" else ():
                object.__setattr__(each, "bundled", True)
            combined = (n_in, args[3]) if kind == "reduce" else (0, 0)
            totals[name] += Step(1, len(calls), work, start - clock, n_out + n_in, *combined, bundled)
            clock = time.process_time()
            return results

        return record

    kinds = "hold", "gather", "reduce", "hold_blocks"
    recorders: dict[str, Any] = {kind: recording(kind) for kind in kinds}
    with (
        patch.multiple(ThreadRunner, **recorders),
        # No stored values are kept, since a cluster may have no room for those of the whole matrix.
        patch("dbicl.engine.plan.ROOMY_SHARE", 1e-6),
        # What one thread would do itself, many workers share.
        patch.object(Engine, "spread", lambda engine, function, calls, _: engine.gather(function, calls)),
    ):
        search(client=Threads(1))
    totals["end", ""] += Step(serial=time.process_time() - clock)
    return {name: Step(*each) for name, each in totals.items()}

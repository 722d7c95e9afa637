"""What a suite is, and the ways in which it measures."""

import gc
import logging
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

from benchmarks.figures import Bytes, Capped, Seconds

Value = TypeVar("Value")
Row = Mapping[str, object]
DBICL = (sys.executable, "-m", "dbicl")


class Absent(Exception):
    """A part cannot run without a program or a data set that this machine lacks."""


@dataclass(frozen=True)
class Bench:
    """The settings of a run, as each part receives them."""

    scratch: Path
    """An empty folder that is removed when the part ends."""
    quick: bool = False
    peers: Mapping[str, Path] = field(default_factory=dict)
    """The programs that were given, by the names of their flags."""
    data_folder: Path | None = None
    seed: int = 0
    patience: float = 1.0
    """Multiplies the time caps of peers."""

    def pick(self, full: Value, quick: Value) -> Value:
        return quick if self.quick else full

    def seeds(self, full: int, quick: int = 1) -> range:
        return range(self.seed, self.seed + self.pick(full, quick))

    def peer(self, name: str) -> Path:
        if name not in self.peers:
            raise Absent(f"{name} is absent; pass --{name} PATH")
        return self.peers[name]

    def data(self, name: str) -> Path:
        if self.data_folder is None or not (self.data_folder / name).exists():
            raise Absent(f"the data set {name} is absent; pass --data DIR")
        return self.data_folder / name


@dataclass(frozen=True)
class Part:
    rows: Callable[[Bench], Iterable[Row]]
    """Yields the lines of one table. Its docstring is the caption."""
    timed: bool
    """Whether it needs a quiet machine."""


def part(*, timed: bool) -> Callable[[Callable[[Bench], Iterable[Row]]], Part]:
    return lambda rows: Part(rows, timed)


@contextmanager
def quiet() -> Iterator[None]:
    """Without the notices that each call logs."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class Timed(NamedTuple):
    seconds: Seconds
    value: Any


def once(call: Callable[[], Any]) -> Timed:
    start = time.perf_counter()
    value = call()
    return Timed(Seconds(time.perf_counter() - start), value)


def side_by_side(*calls: Callable[[], Any], repeats: int = 5, budget: float = 10.0) -> list[Timed]:
    """Each call's median, after one untimed round. The calls take turns, so that drift hits all alike.

    Rounds stop early once they have taken ``budget`` seconds.
    """
    values = [call() for call in calls]
    gc.collect()
    rounds: list[list[Seconds]] = []
    while not rounds or (len(rounds) < repeats and sum(map(sum, rounds)) < budget):
        rounds.append([once(call).seconds for call in calls])
    medians = [Seconds(median(times)) for times in zip(*rounds, strict=True)]
    return [Timed(*pair) for pair in zip(medians, values, strict=True)]


def warm(call: Callable[[], Any], *, repeats: int = 5, budget: float = 10.0) -> Timed:
    """The median of calls in this process, with imports done and kernels loaded."""
    return side_by_side(call, repeats=repeats, budget=budget)[0]


def peak_allocation(call: Callable[[], Any]) -> Bytes:
    """The most that Python, numpy and numba hold at once during a call. It leaves out Arrow's buffers."""
    tracemalloc.start()
    try:
        call()
        return Bytes(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


class Finished(NamedTuple):
    seconds: Seconds
    peak: Bytes
    """Resident memory of the largest single process."""
    stderr: str


class CommandFailed(Exception):
    """A command ended with an error."""


def command(
    arguments: Sequence[object],
    *,
    repeats: int = 1,
    budget: float = 10.0,
    cap: float = 600.0,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """The median of whole commands, start-up included. One that runs for ``cap`` seconds is stopped."""
    launch = [sys.executable, "-IS", str(Path(__file__).with_name("launch.py")), str(cap)]
    # Without bytecode files, every run would pay for compiling Python source.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
    words = [str(argument) for argument in arguments]
    times: list[float] = []
    peak = 0
    while not times or (len(times) < repeats and sum(times) < budget):
        ran = subprocess.run(
            launch + words, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace"
        )
        if ran.returncode:
            raise CommandFailed(f"{words[0]} did not start: {ran.stderr[-300:]}")
        seconds, resident, status = ran.stdout.split()
        peak = max(peak, int(resident))
        if int(status) and float(seconds) >= cap:
            return Finished(Capped(cap), Bytes(peak), ran.stderr)
        if int(status):
            raise CommandFailed(f"{' '.join(words)} ended with status {status}: {ran.stderr[-2000:]}")
        times.append(float(seconds))
    return Finished(Seconds(median(times)), Bytes(peak), ran.stderr)


def first_run(arguments: Sequence[object], cache: Path) -> Finished:
    """A whole command that finds no compiled kernels, and leaves its own in the new folder ``cache``."""
    cache.mkdir()
    return command(arguments, env={"DBICL_CACHE_DIR": str(cache)})

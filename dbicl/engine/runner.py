"""Runs plain functions as tasks, on threads or on a Dask cluster, with the same answer either way."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from dbicl.engine.blas import one_blas_thread
from dbicl.engine.checkpoint import Checkpoint
from dbicl.engine.held import Call, Held
from dbicl.engine.progress import Progress
from dbicl.engine.threads import ThreadRunner, Threads

if TYPE_CHECKING:
    from dbicl.engine.remote import ClusterRunner

__all__ = ["Call", "Engine", "Held"]

T = TypeVar("T")

BUSY_SHARE = 0.85
"""Work is cut finely enough to keep this share of the threads busy."""
MOST_SHARES = 16
"""The most threads that one job is worth. Each repeats the set-up, and on a cluster fetches a copy."""
COMPACTED = 8
"""A compact copy takes about this many times fewer tasks a pass, or fewer still."""
_RUN_BYTES, _MOST_RUN_BYTES = 2**24, 2**27
_BYTES_A_TASK = 2**21
"""A worker fetches about this much in the time that the scheduler takes over two tasks."""


class Engine:
    """Functions must be module-level, pure, and leave their arguments unchanged. So must ``combine``.

    ``client`` is a ``distributed.Client``, a cluster, a scheduler's address or :class:`Threads`. None means
    the active ``Client``, or else threads. Leaving the ``with`` block frees all that is held.
    """

    def __init__(self, client: Any = None, progress: bool | None = None, checkpoint: Any = None) -> None:
        self.progress = Progress(progress)
        self.checkpoint = None if checkpoint is None else Checkpoint(checkpoint)
        self.staged: dict[Any, Any] = {}
        """Raw partitions that were costly to bring to the workers, kept for the next reading."""
        self.kept: Any = None
        """A stored array that is staged too, since it will be read again and there is room for it."""
        self.target = client
        self._cleanup = ExitStack()
        self._cleanup.callback(self.progress.close)
        self._cleanup.callback(self.staged.clear)

    def __enter__(self) -> "Engine":
        # Between rounds too: BLAS threads spin after a product, on the cores that the next round needs.
        self._cleanup.enter_context(one_blas_thread())
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self._cleanup.close()
        except Exception as failure:
            # Neither a result nor the error that ended the run may be lost to this.
            self.progress.say(f"could not clean up after the run: {failure!r}")

    @cached_property
    def client(self) -> Any:
        """None on threads. Found on first use, so that a run which is refused starts no cluster."""
        # No client can be active before its library is imported, and importing it takes half a second.
        if isinstance(self.target, Threads) or (self.target is None and "distributed" not in sys.modules):
            return None
        from dbicl.engine.workers import active_client, connect

        return active_client() if self.target is None else connect(self.target, self._cleanup)

    @cached_property
    def runner(self) -> "ThreadRunner | ClusterRunner":
        runner: ThreadRunner | ClusterRunner
        if self.client is None:
            runner = ThreadRunner(self.target or Threads(), self.progress)
        else:
            from dbicl.engine import remote

            runner = remote.ClusterRunner(self.client, self.progress)
        self._cleanup.callback(runner.close)
        return runner

    @property
    def n_threads(self) -> int:
        """How many tasks can run at once. It may set how work is batched, never what the answer is."""
        return self.runner.n_threads

    def shares(self, n_jobs: int, least: int = 1, seconds: float | None = None) -> int:
        """Into how many tasks to cut each of some equal jobs: the fewest that keep the threads busy.

        ``seconds`` is a guess at the work of them all, so that little work is not spread thin.
        """
        n_threads = min(self.n_threads, MOST_SHARES * n_jobs, self.runner.threads_worth(n_jobs, seconds))
        n_waves = math.ceil(max(1, least) * n_jobs / n_threads)
        while n_waves * n_threads // n_jobs * n_jobs < BUSY_SHARE * n_waves * n_threads:
            n_waves += 1
        return n_waves * n_threads // n_jobs

    def stage(self, name: str, step: Callable[..., T], *args: Any) -> T:
        """Run one named step of a method on the client, unless the checkpoint has its result.

        That result is small and holds no :class:`Held`, and the step changes nothing that later steps use.
        """
        outer = self.progress.enter_stage(name)
        try:
            return self.checkpoint.stage(name, partial(step, *args)) if self.checkpoint else step(*args)
        finally:
            self.progress.enter_stage(outer)

    def hold(self, function: Callable[..., T], calls: Sequence[Call]) -> list[Held[T]]:
        """Run every call and leave the results on the workers."""
        return self.runner.hold(function, calls)

    def compact(self, held: Sequence[Held[T]], n_bytes: float) -> Sequence[Held[T]]:
        """The same values, copied to a few workers if that costs less than a task on every one in each pass.

        It is for passes whose work is slight. ``n_bytes`` is of all the values.
        """
        n_tasks = 0 if self.client is None else min(self.n_threads, len(held))
        n_runs = int(min(1 + n_bytes / _RUN_BYTES, round(n_tasks / COMPACTED)))
        if n_tasks < COMPACTED or n_bytes >= n_runs * min(_MOST_RUN_BYTES, n_tasks * _BYTES_A_TASK):
            return held
        runs = [held[at * len(held) // n_runs : (at + 1) * len(held) // n_runs] for at in range(n_runs)]
        copies = zip(self.hold(_together, runs), runs, strict=True)
        return [Held(copy.content, number, copy) for copy, run in copies for number in range(len(run))]

    def gather(self, function: Callable[..., T], calls: Sequence[Call]) -> list[T]:
        """Run every call and bring the results back, in order."""
        return self.runner.gather(function, calls)

    def spread(self, function: Callable[..., T], calls: Sequence[Call], seconds: float) -> list[T]:
        """As :meth:`gather`, for many short calls on nothing held: here, unless their work is worth tasks."""
        n_tasks = min(len(calls), self.n_threads, self.runner.threads_worth(len(calls), seconds))
        if n_tasks < 2:
            return _each(function, calls)
        found = self.gather(_each, [(function, calls[first::n_tasks]) for first in range(n_tasks)])
        return [found[number % n_tasks][number // n_tasks] for number in range(len(calls))]

    def reduce(
        self,
        function: Callable[..., T],
        groups: Sequence[Sequence[Call]],
        combine: Callable[[list[T]], T],
        n_bytes: float = 0,
    ) -> list[T]:
        """One result for each group, combined in pairs, in a tree that only the group's length shapes.

        ``n_bytes`` is a guess at the size of all the results, where they may be large.
        """
        if not all(groups):
            raise ValueError("A reduction needs at least one call in each group.")
        return self.runner.reduce(function, groups, combine, n_bytes)


def _together(*values: Any) -> tuple[Any, ...]:
    return values


def _each(function: Callable[..., T], calls: Sequence[Call]) -> list[T]:
    return [function(*call) for call in calls]

"""Runs tasks on a Dask cluster. Nothing is scattered, so whatever a lost worker held can be rebuilt."""

import asyncio
import math
import warnings
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

import distributed
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from dbicl.engine.blocks import RowBlocks
from dbicl.engine.capacity import Capacity
from dbicl.engine.held import Call, Held
from dbicl.engine.packing import Bundle, Graph, Place, fan_in, packs_of
from dbicl.engine.progress import Progress
from dbicl.engine.serving import Server, on_served
from dbicl.engine.tree import Forest
from dbicl.engine.workers import Workers
from dbicl.model.errors import InputError

TASK_SECONDS = 0.1
"""A task costs the client and the scheduler about a hundredth of this."""
FEW_WORKERS = 4

_POLL_SECONDS = 0.5
_UNFINISHED = {"waiting", "queued", "no-worker", "processing"}


class ClusterRunner:
    def __init__(self, client: Any, progress: Progress) -> None:
        self.workers = Workers(client, progress)
        self._client = client
        self._progress = progress
        self._live: weakref.WeakSet[Any] = weakref.WeakSet()
        self._last_round: list[Any] = []
        self._unwatched: list[Any] = []
        self._chores: SimpleQueue[Callable[[], Any]] = SimpleQueue()
        self._servers = ExitStack()
        if progress.shown:
            progress.dashboard = self.workers.dashboard()

    @property
    def n_threads(self) -> int:
        return self.workers.n_threads()

    def capacity(self) -> Capacity:
        return self.workers.capacity()

    def threads_worth(self, n_jobs: int, seconds: float | None) -> int:
        """A task costs the scheduler time, and a job that is cut up is copied to other workers."""
        if seconds is None:
            return self.n_threads if n_jobs < self.n_threads else 1
        # A few workers hardly load the scheduler, so they may have tasks a tenth as long.
        n_tasks = seconds / TASK_SECONDS
        return max(1, int(n_tasks), min(int(10 * n_tasks), FEW_WORKERS))

    def close(self) -> None:
        """Frees the workers, though a traceback may keep the futures alive, as it does in Jupyter."""
        for future in list(self._live):
            future.release()
        self._last_round = []
        self._servers.close()

    def hold(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Held[Any]]:
        graph = Graph(function, calls)
        return list(map(Held, self._submit(graph, graph.add(calls, packs_of(calls, self.n_threads)))))

    def gather(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Any]:
        places = [each.content for each in self.hold(function, calls)]
        bundles = self._bundles(places)
        return [bundles[place.key].values[place.position] for place in places]

    def reduce(
        self,
        function: Callable[..., Any],
        groups: Sequence[Sequence[Call]],
        combine: Callable[..., Any],
        n_bytes: float,
    ) -> list[Any]:
        calls, forest = list(chain.from_iterable(groups)), Forest(list(map(len, groups)), combine)
        graph, packs = Graph(function, calls), packs_of(calls, self.n_threads)
        places = self._submit(graph, graph.add_trees(calls, packs, forest, fan_in(n_bytes)))
        roots = forest.grown(root for each in self._bundles(places).values() for root in each.values)
        return [root.value for root in roots]

    def hold_blocks(
        self, blocks: RowBlocks, function: Callable[..., Any], calls: Sequence[Call]
    ) -> list[Held[Any]]:
        n_bundles = self.workers.fullest().count_bundles(len(calls), math.prod(blocks.array.chunksize))
        packs = [each.tolist() for each in np.array_split(np.arange(len(calls)), n_bundles)]
        if blocks.private and not isinstance(self._client.cluster, distributed.LocalCluster):
            server = Server(self._client, blocks.array, self._chores.put)
            self._servers.callback(server.close)
            calls = [(function, server.topic, index, *call) for index, call in enumerate(calls)]
            places = (graph := Graph(on_served, calls)).add(calls, packs)
        else:
            places = (graph := Graph(function, calls)).add_blocks(blocks, calls, packs)
        return list(map(Held, self._submit(graph, places)))

    def _submit(self, graph: Graph, places: list[Place]) -> list[Place]:
        keys, tasks = list(dict.fromkeys(place.key for place in places)), graph.tasks()
        if not keys:
            return []
        # Dask would hash every task of a plain dict, twice.
        layered = HighLevelGraph({"round": tasks}, {"round": set()})
        with warnings.catch_warnings():
            # Dask advises scattering instead, which would lose the data with a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = dict(zip(keys, self._client.get(layered, keys, sync=False), strict=True))
        self._live.update(futures.values())
        self._unwatched += tasks
        return [Place(key, position, futures[key]) for key, position, _ in places]

    def _bundles(self, places: list[Place]) -> dict[Any, Bundle]:
        futures = {place.key: place.future for place in places}
        # Released only now, since the client sends in batches and would make this graph wait for the next.
        self._last_round = list(futures.values())
        return dict(zip(futures, self._wait(self._last_round), strict=True))

    def _wait(self, futures: list[Any]) -> list[Bundle]:
        """One wait for the whole round: each wait that timed out would leave a task for every future."""

        async def gather() -> list[Bundle] | BaseException:
            try:
                return list(await self._client.gather(futures))
            except Exception as error:
                return error

        counted, self._unwatched = self._unwatched, []
        self._progress.start_round(len(counted))
        outcome = asyncio.run_coroutine_threadsafe(gather(), self._client.loop.asyncio_loop)
        outcome.add_done_callback(lambda _: self._chores.put(bool))
        # An outcome that is left behind ends once its futures are released. Cancelling it would log errors.
        while not outcome.done():
            try:
                chore = self._chores.get(timeout=_POLL_SECONDS)
            except Empty:
                chore = partial(self._look, counted)
            chore()
        if isinstance(found := outcome.result(), BaseException):
            raise self._explained(found) from None
        return found

    def _look(self, counted: list[Any]) -> None:
        self.workers.watch()
        if self._progress.shown:
            states = self._client.sync(self._client.scheduler.get_task_status, keys=counted)
            self._progress.reach(sum(state not in _UNFINISHED for state in states.values()))

    def _explained(self, error: BaseException) -> BaseException:
        if isinstance(error, distributed.KilledWorker):
            return InputError(
                f"One task took down {error.allowed_failures + 1} workers. Unless their logs show that they "
                "were stopped from outside, they ran out of memory: give each more, or fewer threads, "
                "or lower partition_rows."
            )
        if isinstance(error, CancelledError):
            reason = getattr(error, "reason", None) or "no reason given"
            return ConnectionError(f"The cluster cancelled the run ({reason}). See the scheduler's log.")
        if not isinstance(error, InputError):
            # A worker that joined late, with no dbicl or another, may fail in any way.
            self.workers.check_version()
        if isinstance(error, ImportError):
            return InputError(
                f"A worker cannot import what dbicl needs ({error}). Install it on every worker."
            )
        return error

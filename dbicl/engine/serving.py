"""Hands workers on other hosts the partitions of a matrix that only the client's host can read.

A task asks for its partition as it runs. So the client holds one at a time, the scheduler keeps none, and a
task that is run again after a loss just asks again.
"""

import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import distributed

from dbicl.model.arrays import Array

_mailboxes: dict[str, SimpleQueue[Array]] = {}


class Server:
    """``defer`` is given each request as a call, to be made on the thread that waits for the round."""

    def __init__(self, client: Any, blocks: Any, defer: Callable[[Callable[[], None]], None]) -> None:
        self.topic = f"dbicl-{uuid.uuid4().hex}"
        self._client, self._blocks = client, blocks
        client.subscribe_topic(self.topic, lambda event: defer(lambda: self._answer(**event[1])))

    def close(self) -> None:
        self._client.unsubscribe_topic(self.topic)

    def _answer(self, index: int, ticket: str, worker: str) -> None:
        if worker in self._client.nthreads():
            values = self._blocks.blocks[index].compute(scheduler="synchronous")
            self._client.run(_deliver, ticket, values, workers=[worker], on_error="ignore")


def on_served(function: Callable[..., Any], topic: str, index: int, *args: Any) -> Any:
    """Runs on a worker: ``function(values, *args)`` for the partition ``index``."""
    worker, ticket = distributed.get_worker(), uuid.uuid4().hex
    mailbox = _mailboxes[ticket] = SimpleQueue()
    task = worker.state.tasks[worker.get_current_task()]
    worker.log_event(topic, {"index": index, "ticket": ticket})
    try:
        while task.state != "cancelled" and worker.status.name != "closed":
            with suppress(Empty):
                values = mailbox.get(timeout=1)
                break
        else:
            raise CancelledError
    finally:
        del _mailboxes[ticket]
    return function(values, *args)


def _deliver(ticket: str, values: Array) -> None:
    _mailboxes[ticket].put(values)

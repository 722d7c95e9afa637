"""Combines results in pairs, in an order that only their number fixes, wherever each was computed."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Node(NamedTuple):
    """The combined results from ``place * 2**level`` up to the next such place."""

    level: int
    place: int
    value: Any


class Tree:
    """Combines two nodes as soon as both are there, so that few results are in memory at once."""

    def __init__(self, n_leaves: int, combine: Callable[[list[Any]], Any]) -> None:
        self._n_leaves, self._combine = n_leaves, combine
        self._waiting: dict[tuple[int, int], Node] = {}

    def put(self, node: Node) -> None:
        """Threads may call this at once: ``setdefault`` lets only one of two siblings wait."""
        level, place, value = node
        while (self._n_leaves - 1) >> level:
            if (place ^ 1) << level < self._n_leaves:
                node = Node(level, place, value)
                if (sibling := self._waiting.setdefault((level, place >> 1), node)) is node:
                    return
                del self._waiting[level, place >> 1]
                value = self._combine([sibling.value, value] if place & 1 else [value, sibling.value])
            level, place = level + 1, place >> 1
        self._waiting[level, 0] = Node(level, 0, value)

    def grown(self, nodes: Iterable[Node] = ()) -> list[Node]:
        """What is left uncombined after putting these: the root alone, once every leaf has come."""
        for node in nodes:
            self.put(node)
        return list(self._waiting.values())

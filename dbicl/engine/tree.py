"""Combines results in pairs, in an order that only their number fixes, wherever each was computed."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple


class Node(NamedTuple):
    """The combined results of one tree, from ``place * 2**level`` up to the next such place."""

    tree: int
    level: int
    place: int
    value: Any = None


class Forest:
    """Trees of ``sizes`` leaves. Two nodes are combined as soon as both are there, to free memory."""

    def __init__(self, sizes: Sequence[int], combine: Callable[[list[Any]], Any]) -> None:
        self.sizes, self._combine = sizes, combine
        self._waiting: dict[tuple[int, int, int], Node] = {}

    def leaves(self) -> list[Node]:
        """Of each tree in turn, with no values yet."""
        return [Node(tree, 0, place) for tree, size in enumerate(self.sizes) for place in range(size)]

    def put(self, node: Node) -> None:
        """Threads may call this at once: ``setdefault`` lets only one of two siblings wait."""
        tree, level, place, value = node
        while (self.sizes[tree] - 1) >> level:
            if (place ^ 1) << level < self.sizes[tree]:
                node = Node(tree, level, place, value)
                if (sibling := self._waiting.setdefault((tree, level, place >> 1), node)) is node:
                    return
                del self._waiting[tree, level, place >> 1]
                value = self._combine([sibling.value, value] if place & 1 else [value, sibling.value])
            level, place = level + 1, place >> 1
        self._waiting[tree, level, 0] = Node(tree, level, 0, value)

    def grown(self, nodes: Iterable[Node] = ()) -> list[Node]:
        """What is left uncombined after putting these: the roots, in order, once all leaves have come."""
        for node in nodes:
            self.put(node)
        return [self._waiting[key] for key in sorted(self._waiting)]

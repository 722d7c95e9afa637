"""How a sample sheet, or another assay, spells the matrix's sample labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

Key = TypeVar("Key")
_PARTS = re.compile(r"[^\W\d_]+|\d+")
_MOST_PARTS = 40


def sheet_ids(labels: Sequence[str], columns: Iterable[Collection[str]]) -> tuple[list[str], str]:
    """Each label as the best of the columns has it, and the cause where that is another spelling."""
    columns = [set(column) - {""} for column in columns]
    if any(column.issuperset(labels) for column in columns):
        return list(labels), ""
    for respell, cause in (
        (_as_in_r, "R's make.names changed them"),
        (
            _containing,
            "one is part of the other, as a patient's barcode is of an aliquot's, or is punctuated otherwise",
        ),
    ):
        found = max(
            (respell(labels, column) for column in columns), key=lambda ids: len({*ids.values()}), default={}
        )
        if found:
            ids = [found.get(label, label) for label in labels]
            return ids, cause if ids != list(labels) else ""
    return list(labels), ""


def _make_name(text: str) -> str:
    return re.sub(r"[^\w.]", ".", text if re.match(r"[^\W\d_]|\.(?!\d)", text) else f"X{text}")


def _as_in_r(labels: Sequence[str], ids: set[str]) -> dict[str, str]:
    known = set(labels)
    made = _unambiguous((_make_name(each), each) for each in ids - known)
    found = {label: made[label] for label in known & made.keys()}
    back = _unambiguous((_make_name(label), label) for label in known - ids)
    return (
        found
        | {back[each]: each for each in (ids - known) & back.keys()}
        | {each: each for each in known & ids}
    )


def _containing(labels: Sequence[str], ids: set[str]) -> dict[str, str]:
    """The longest id within each label, or else the one id that holds the label."""
    by_parts = _unambiguous((_parts(each), each) for each in ids)
    found = {}
    for label in labels:
        if within := [run for run in _runs(label) if run in by_parts]:
            found[label] = by_parts[max(within, key=len)]
    # A group's name lies within its samples' labels too, but is shared by many.
    if 2 * len({*found.values()}) > len(found) or (
        found and min(len(_parts(each)) for each in found.values()) > 1
    ):
        return found
    wanted = _unambiguous((_parts(label), label) for label in labels)
    return _unambiguous((wanted[run], each) for each in ids for run in _runs(each) if run in wanted)


def _parts(text: str) -> tuple[str, ...]:
    return tuple(_PARTS.findall(text.lower()))


def _runs(text: str) -> list[tuple[str, ...]]:
    """Consecutive words and numbers. A short number alone would match by chance."""
    parts = _parts(text)[-_MOST_PARTS:]
    runs = (parts[start:stop] for stop in range(len(parts) + 1) for start in range(stop))
    return [run for run in runs if len(run) > 1 or len(run[0]) > 3]


def _unambiguous(pairs: Iterable[tuple[Key, str]]) -> dict[Key, str]:
    values: defaultdict[Key, set[str]] = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: each.pop() for key, each in values.items() if len(each) == 1}

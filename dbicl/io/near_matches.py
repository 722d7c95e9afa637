"""How a sample sheet, or another assay, spells the matrix's sample labels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from dbicl.io.reading import notice, quoted

Key = TypeVar("Key")
_PARTS = re.compile(r"[^\W\d_]+|\d+")
_MOST_PARTS = 40


def respelled(place: str, labels: list[str], columns: Iterable[Collection[str]]) -> list[str]:
    """Each label as the best of the columns has it. A notice shows both spellings, and the cause."""
    columns = [set(column) - {""} for column in columns]
    if any(column.issuperset(labels) for column in columns):
        return labels
    for respell, cause in (
        (_as_in_r, "R's make.names or the letter case changed them"),
        (_containing, "one is part of the other, or is punctuated otherwise"),
    ):
        if found := max((respell(labels, each) for each in columns), key=lambda ids: len({*ids.values()})):
            if changed := [each for each in labels if found.get(each, each) != each]:
                notice(
                    f"{place}: {len(changed)} of {len(labels)} labels are joined to ids that nearly match, "
                    f"as {quoted(changed[0])} is to {quoted(found[changed[0]])}: {cause}."
                )
            return [found.get(label, label) for label in labels]
    return labels


def _make_name(text: str) -> str:
    return re.sub(r"[^\w.]", ".", text if re.match(r"[^\W\d_]|\.(?!\d)", text) else f"X{text}")


def _as_in_r(labels: Sequence[str], ids: set[str]) -> dict[str, str]:
    """One to one, where either side has been through make.names. A lone letter would match by chance."""
    shared = ids.intersection(labels)
    plain = _unambiguous((each.lower(), each) for each in ids - shared if len(each) > 1)
    made = _unambiguous((_make_name(each).lower(), each) for each in ids - shared if not each.isalpha())
    matches = _unambiguous(
        (match, label)
        for label in set(labels) - shared
        if (
            match := plain.get(label.lower())
            or made.get(label.lower())
            or plain.get(_make_name(label).lower())
        )
    )
    return {label: match for match, label in matches.items()} | {each: each for each in shared}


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

"""Scores from sets of cells, by their definitions."""

from collections import Counter
from itertools import permutations, product


def _best_pairing(first, second, gain):
    small, large = sorted([first, second], key=len)
    return max(sum(map(gain, small, chosen)) for chosen in permutations(large, len(small)))


def _jaccard(one, other):
    return len(one & other) / len(one | other)


def _match(first, second):
    return sum(max(_jaccard(one, other) for other in second) for one in first) / len(first)


def naive_summary(found, truth):
    found_cells, true_cells = ([set(product(*block)) for block in side] for side in (found, truth))
    found_rows, true_rows = ([set(rows) for rows, _ in side] for side in (found, truth))
    first, second = (Counter(cell for cells in side for cell in cells) for side in (found_cells, true_cells))
    union = (first | second).total()
    return {
        "ce": _best_pairing(found_cells, true_cells, lambda one, other: len(one & other)) / union,
        "rnia": (first & second).total() / union,
        "consensus": _best_pairing(found_cells, true_cells, _jaccard) / max(len(found), len(truth)),
        "recovery": _match(true_cells, found_cells),
        "relevance": _match(found_cells, true_cells),
        "row_recovery": _match(true_rows, found_rows),
        "row_relevance": _match(found_rows, true_rows),
    }

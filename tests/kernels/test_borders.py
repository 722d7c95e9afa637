import numpy as np
import pytest

from dbicl.kernels.borders import BEST_ROWS, CLEAR_GAP, NEXT_ROWS, draw_borders, take_new
from dbicl.model.ragged import offsets


def border(values, least, floor, noise, shares, most):
    padded = np.append(values, [floor] * (BEST_ROWS + NEXT_ROWS))
    best = padded[:BEST_ROWS].mean()
    longest = int((values >= max(least, shares[0] * best)).sum())
    if not longest:
        return 0, 0
    ends = [size for size in range(BEST_ROWS, longest + 1) if padded[size] < shares[1] * best] or [longest]
    gaps = {size: padded[size - 1] - padded[size] for size in ends}
    lower = range(max(longest + 1, BEST_ROWS), int((values >= least).sum()) + 1)
    gaps |= {size: shares[2] * (padded[size - 1] - padded[size]) for size in lower}
    size = max(gaps, key=gaps.get)
    if gaps[size] <= CLEAR_GAP:
        size = min(size, most)
    return size, (padded[:size].mean() - padded[size : size + NEXT_ROWS].mean()) / noise


@pytest.mark.parametrize("most", [20, 1000])
def test_each_list_is_cut_at_its_widest_gap_between_the_shares(most):
    random = np.random.default_rng(most)
    lengths = [0, 1, 2, 4, 5, 6, 7, 33, 63, 64, 65, 257] * 8
    lists = [np.sort(0.1 + 0.9 * random.random(each) ** random.choice([1, 4]))[::-1] for each in lengths]
    limits = np.array([(random.uniform(0.15, 0.7), 0.1, random.uniform(0.02, 0.3)) for _ in lists])
    # Among few samples, only rows beyond chance are listed at all.
    lists, limits = [*lists, np.linspace(0.9, 0.7, 50)], np.vstack([limits, (0.69, 0.69, 0.3)])
    expected = [
        border(values, *own, (0.5, 0.7, 0.6), most) for values, own in zip(lists, limits, strict=True)
    ]
    found = draw_borders(
        offsets([*lengths, 50]), np.concatenate(lists), limits.T.copy(), (0.5, 0.7, 0.6), most
    )
    assert np.column_stack(found) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("n_wanted", [0, 1, 7, 100])
def test_new_anchors_are_those_that_no_earlier_one_reaches(n_wanted):
    random = np.random.default_rng(n_wanted)
    anchors, neighbours = random.permutation(67), random.integers(67, size=(67, 2))
    reached = random.random(67) < 0.2
    known, expected, waiting = set(np.flatnonzero(reached)), [], list(anchors)
    while waiting and len(expected) < n_wanted:
        if not known & {anchor := waiting.pop(0), neighbours[anchor, 0]}:
            expected.append(anchor)
            known |= {anchor, *neighbours[anchor]}
    taken, n_seen = take_new(anchors, neighbours, reached, n_wanted)
    assert (taken.tolist(), n_seen, set(np.flatnonzero(reached))) == (expected, 67 - len(waiting), known)

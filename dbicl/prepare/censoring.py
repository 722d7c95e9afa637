"""Values that were not measured but reached or written in: floors, caps and imputed constants."""

from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.limits import Limit, are_often_censored
from dbicl.prepare.ranks import digests
from dbicl.prepare.scales import mean, median, some_cells, some_columns, spreads

FEWEST_CELLS = 4
_LIMIT_SHARE, _IMPUTED_SHARE = 0.005, 0.02
"""Of a column's cells, which a value must fill to be taken for a limit, or for an imputed constant."""
_FAR_SDS = 5
_TAIL = 0.1
"""A recurring value with less than this share of its column beyond it is a floor or a cap."""
_MOST_COMPARED = 2000
_TRIPLES, _TRIPLES_TRIED = 10, 4
_COLUMNS_TRIED, _CELLS_TRIED = 48, 20_000


def find_censoring(sample: Array, coarse: bool) -> tuple[tuple[Limit, ...], Array | None]:
    """The limits, and each column's imputed constant. ``coarse`` values all recur, so only ends count."""
    probe = np.sort(some_columns(sample[:256]).T, axis=1)
    limits, imputed = _recurring(sample) if (probe[:, 1:] == probe[:, :-1]).any() else ((), None)
    if coarse:
        return tuple(each for each in limits if np.ptp(each.profile) == 0), None
    return limits or _own_limit(sample), imputed


def _recurring(sample: Array) -> tuple[tuple[Limit, ...], Array | None]:
    """Values that recur within columns: at one end of most columns, or anywhere in some."""
    ordered = np.sort(sample[: max(512, 2**17 // sample.shape[1])].T, axis=1)
    n_present = np.maximum((~np.isnan(ordered)).sum(axis=1), 1)
    mode, count, spike = _modes(ordered)
    below = (ordered < mode[:, None]).sum(axis=1) / np.maximum(n_present - count, 1)
    spike &= count >= np.maximum(FEWEST_CELLS, _IMPUTED_SHARE * n_present)
    limits = []
    for sign, end, beyond in (1, np.fmin, below), (-1, np.fmax, 1 - below):
        profile = np.where(spike & (beyond < _TAIL), mode, end.reduce(sample, axis=0))
        cells = (sample == profile).sum(axis=0)
        if np.mean(cells >= max(FEWEST_CELLS, _LIMIT_SHARE * len(sample))) > 0.5:
            limits.append(Limit(sign, np.where(cells > 1, profile, np.nan)))
            spike &= mode != profile
    # Zeros are tied already, and may well be measurements: a gene that is off, or a ratio of one.
    return tuple(limits), _imputed(sample, np.where(spike & (mode != 0), mode, np.nan), below)


def missing_code(sample: Array) -> float | None:
    """A value such as -999, or 0 among log intensities, that is scattered about and far from all others."""
    cells = some_cells(sample)
    for code in np.unique([cells.min(), cells.max()]).tolist() if len(cells) else ():
        if np.sum(cells == code) < FEWEST_CELLS:
            continue
        others = cells[cells != code].astype(float)
        if len(np.unique(others[:1000])) >= 20 and np.abs(others - code).min() > _FAR_SDS * others.std():
            coded = sample == code
            if _are_scattered(coded[coded.any(axis=1)]):
                return float(code)
    return None


def failed_samples(sample: Array) -> Array | None:
    """For each sample that misses far more dim rows than the others do, the level that it can see, or NaN."""
    lowest = sample == np.fmin.reduce(sample, axis=0)
    shares = lowest.mean(axis=0)
    columns = np.flatnonzero(are_often_censored(lowest))
    if not len(columns) or len(sample) < 200:
        return None
    levels, seen = mean(sample, axis=1), np.full(len(shares), np.nan)
    for column in columns[shares[columns] < 1]:
        missed = levels[lowest[:, column]]
        # Genes that are switched off in a sample are as bright as any in the others.
        if np.mean(levels < np.median(missed)) < (1 + shares[column]) / 4:
            # Just above that it has a few reads, which are mostly noise.
            seen[column] = np.median(levels[levels >= np.quantile(missed, 0.99)])
    return None if np.isnan(seen).all() else seen


def commonest_in_rows(values: Array) -> Array:
    """Cells that hold their row's commonest value, if three do, or else its least value, if two do."""
    ordered = np.sort(values, axis=1)
    cells = np.zeros(values.shape, bool)
    rows = np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1))
    mode, count, _ = _modes(ordered[rows])
    cells[rows] = values[rows] == np.where(count > 2, mode, ordered[rows, 0])[:, None]
    return cells


def share_with_gaps(sample: Array) -> float:
    """Of the rows, those that are exactly zero in several cells and high in all others, as if unmeasured."""
    cells = some_cells(sample)
    cells = cells[cells > 0]
    # Where values run down to zero, a zero is a measurement like any other.
    if not len(cells) or cells.min() <= 1 or np.quantile(cells, 0.002) < 0.02 * np.median(cells):
        return 0.0
    n_zeros = (sample == 0).sum(axis=1)
    return float(np.mean((n_zeros >= 3) & (n_zeros < sample.shape[1]) & ~(sample < 0).any(axis=1)))


def _modes(ordered: Array) -> tuple[Array, Array, Array]:
    """Of each sorted line: its commonest value, how often that occurs, and whether no other comes close."""
    places, lines = np.arange(ordered.shape[1], dtype=np.int32), np.arange(len(ordered))
    new = np.ones(ordered.shape, bool)
    new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    runs = places - np.maximum.accumulate(places * new, axis=1) + 1
    last = runs.argmax(axis=1)
    mode, count = ordered[lines, last], runs[lines, last]
    runner_up = (runs * (ordered != mode[:, None])).max(axis=1, initial=0)
    return mode, count, count >= 3 * runner_up


def _imputed(sample: Array, modes: Array, below: Array) -> Array | None:
    """A column-constant bicluster repeats values too, but in one set of rows, and at scattered heights."""
    if np.isnan(modes).all():
        return None
    columns = np.flatnonzero(~np.isnan(modes))
    everywhere = len(columns) > 0.8 * len(modes) and below[columns].std() < _TAIL
    if not everywhere and len(columns) <= _MOST_COMPARED:
        cells = (sample[:, columns] == modes[columns]).astype(np.float32)
        shared = cells.T @ cells
        sizes = shared.diagonal().copy()
        np.fill_diagonal(shared, 0)
        modes[columns[((shared > 0.55 * sizes) | (shared > 0.8 * sizes[:, None])).any(axis=0)]] = np.nan
    return None if np.isnan(modes).all() else modes


def _own_limit(sample: Array) -> tuple[Limit, ...]:
    """Rows that were centred or scaled one by one no longer share a limit, but still share its shape."""
    cols = np.argsort(digests(sample[:64].T))[:_COLUMNS_TRIED]
    few = sample[: _CELLS_TRIED // len(cols), cols]
    ends = np.array([np.fmin.reduce(few, axis=1), np.fmax.reduce(few, axis=1)])
    fewest = max(4, 0.15 * few.shape[1])
    slight = 1e-6 * float(median(np.diff(ends, axis=0), axis=1)[0])
    tried = _recurring_shapes(sample, cols, slight)
    for sign, end in zip((1, -1), ends[..., None], strict=True):
        near = np.abs(few - end) <= slight
        if (near.sum(axis=1) >= fewest).any():
            tolerance = 0.0 if np.array_equal(near, few == end) else slight
            tried.append(Limit(sign, np.zeros(sample.shape[1]), shared=False, tolerance=tolerance))
    best: tuple[Limit, ...] = ()
    most = 0
    for limit in tried:
        reach = replace(limit, profile=limit.profile[cols]).reach(few)
        counts = reach.cells.sum(axis=1)
        rows = (counts >= fewest) & (counts < few.shape[1])
        if limit.is_shaped and np.sum(counts >= 3 + 0.5 * (few.shape[1] - 3)) < FEWEST_CELLS:
            continue
        if (
            rows.sum() >= max(3, 0.01 * len(few))
            and counts[rows].sum() > most
            and _are_scattered(reach.cells[rows])
        ):
            is_cap = np.mean(np.nansum((few - reach.floors)[rows] * limit.sign, axis=1) < 0) > 0.7
            best, most = (replace(limit, sign=-1) if is_cap else limit,), counts[rows].sum()
    return best


def _are_scattered(cells: Array) -> bool:
    """Faint rows reach a limit each in its own columns. The rows of a bicluster repeat values in the same."""
    shares, n_patterns = cells.mean(axis=0), len(np.unique(digests(cells)))
    vary = np.mean(shares * (1 - shares)) > 0.4 * shares.mean() * (1 - shares.mean())
    return bool(vary and n_patterns >= min(len(cells) / 2, cells.shape[1]))


def _recurring_shapes(sample: Array, cols: Array, slight: float) -> list[Limit]:
    """Profiles that rows may follow exactly in some cells, each at its own level and scale.

    In three such cells, the ratio of the two differences is the same for all of those rows.
    """
    size, n_triples = max(FEWEST_CELLS, len(sample) // 100), min(_TRIPLES, sample.shape[1] - 2)
    if len(sample) < 10 * size or n_triples < 2:
        return []
    first, second, third = (sample[:, cols[start : start + n_triples]].T for start in range(3))
    apart = (
        np.minimum(np.abs(second - first), np.minimum(np.abs(third - first), np.abs(third - second))) > slight
    )
    angles = np.arctan((third - first) / np.where(apart, second - first, np.nan))
    ordered = np.sort(angles, axis=1)
    narrowest = np.fmin.reduce(ordered[:, size:] - ordered[:, :-size], axis=1)
    if not (narrowest < 0.5 * size / len(sample)).any():
        return []
    gaps = np.diff(np.unique(sample[:400, cols]))
    rounding = max(slight, float(np.nanquantile(gaps, 0.01)))
    width = max(2 * np.nanmin(narrowest), 2 * rounding / np.median(np.abs(second - first)[apart]))
    ends = np.array([line.searchsorted(line + width, "right") for line in ordered])
    counts = np.where(np.isnan(ordered), 0, ends - np.arange(len(sample)))
    limits = []
    for triple in np.argsort(-counts.max(axis=1))[:_TRIPLES_TRIED]:
        angle = ordered[triple, counts[triple].argmax()]
        rows = sample[(angles[triple] >= angle) & (angles[triple] <= angle + width)][:64]
        if len(rows) >= FEWEST_CELLS:
            low, high = cols[triple + np.argsort([0, 1, np.tan(angle)])[[0, -1]]]
            limits += _shape_of(rows - rows[:, [low]], rows[:, high] - rows[:, low], rounding)
    return limits


def _shape_of(rises: Array, spans: Array, rounding: float) -> list[Limit]:
    """From rows that are on one floor in two columns: how they rise from one, and how far to the other."""
    span = float(np.median(spans))
    shapes = rises / spans[:, None] * span
    blur = 3 * rounding * (1 + np.median(spreads(shapes)) / max(abs(span), rounding))
    # Most of these rows are on the floor in most columns. Those that are most often so show it in the rest.
    close = np.array([(np.abs(shapes - row) <= blur).sum(axis=0) for row in shapes])
    # Rows that met in three columns by chance do not go on to agree in the others.
    if np.sum(close.max(axis=0) < max(3, len(shapes) / 5)) > (shapes.shape[1] - 3) / 3:
        return []
    best = np.argsort(-close.sum(axis=1))[: max(3, len(shapes) // 4)]
    shapes = np.where(close[best] >= np.minimum(2, close[best].max(axis=0)), shapes[best], np.nan)
    profile = median(np.where(shapes <= np.fmin.reduce(shapes, axis=0) + blur, shapes, np.nan), axis=0)
    return [Limit(1, profile.astype(float), shared=False, tolerance=float(blur))]

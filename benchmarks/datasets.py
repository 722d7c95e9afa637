"""The inputs that suites share: public sets, and noise that holds no bicluster."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

import dbicl
from benchmarks.harness import Bench
from dbicl.model.candidate import Candidate

Block = tuple[np.ndarray, np.ndarray]
"""Row positions and column positions."""
Shape = tuple[int, int]

REAL_SETS = {
    "yeast stress": "yeast_stress.tsv.gz",
    "yeast cell cycle": "yeast_cell_cycle.tsv.gz",
    "DLBCL": "dlbcl.tsv.gz",
    "colon": "colon.tsv.gz",
    "leukemia (Golub)": "leukemia_golub.gct.gz",
    "leukemia (ALL)": "leukemia_all.tsv.gz",
    "GDS181": "GDS181.soft.gz",
    "breast mRNA": "breast_mrna.tsv.gz",
}
STUDIES = {
    "E. coli": "ecoli.tsv.gz",
    "S. aureus": "saureus.tsv.gz",
    "BRCA": "brca.tsv.gz",
    "LUAD": "luad.tsv.gz",
    "gse3143": "gse3143.tsv.gz",
    "UCEC RNA": "ucec_rna.tsv.gz",
}
"""Real sets that come with known modules or sample classes."""
CLEAN = {
    "5 of 25 × 25 in 300 × 200": {"shape": (300, 200), "blocks": [(25, 25)] * 5},
    "8 of about 220 × 9 in 2,000 × 100": {
        "shape": (2000, 100),
        "n_biclusters": 8,
        "rows": (200, 240),
        "cols": (8, 10),
    },
    "4 of 50 × 70 in 2,000 × 500": {"shape": (2000, 500), "blocks": [(50, 70)] * 4},
    "3 of 12 × 90 in 4,000 × 300": {"shape": (4000, 300), "blocks": [(12, 90)] * 3},
    "5 from 300 × 25 to 1,500 × 10 in 20,000 × 100": {
        "shape": (20_000, 100),
        "blocks": [(300, 25), (600, 20), (900, 16), (1200, 13), (1500, 10)],
    },
}
"""Options of :func:`dbicl.simulate`."""
FAMILIES = (*(f"type {kind}" for kind in ("I", "II", "III", "IV", "V", "VI")), "overlap", "narrow")


def real_set(bench: Bench, name: str) -> xr.DataArray:
    """One of ``REAL_SETS`` or ``STUDIES``, in memory."""
    path = f"real/{REAL_SETS[name]}" if name in REAL_SETS else f"modules/{STUDIES[name]}"
    return dbicl.open_matrix(bench.data(path)).compute()


def with_orders(matrix: ArrayLike, sizes: Sequence[Shape], seed: int) -> tuple[np.ndarray, list[Block]]:
    """A copy in which random rows have their own cells sorted along random columns. No row is used twice."""
    values, generator = np.array(matrix), np.random.default_rng([seed, *sizes[0]])
    whole = np.flatnonzero(np.isfinite(values).all(axis=1))
    heights, widths = zip(*sizes, strict=True)
    members = np.split(generator.permutation(whole), np.cumsum(heights))[:-1]
    blocks = list(
        zip(members, (generator.permutation(values.shape[1])[:each] for each in widths), strict=True)
    )
    for rows, cols in blocks:
        values[np.ix_(rows, cols)] = np.sort(values[np.ix_(rows, cols)], axis=1)
    return values, blocks


def filled(matrix: xr.DataArray | np.ndarray) -> np.ndarray:
    """Each missing cell set to its row's mean, for the methods that take none."""
    values = np.asarray(matrix, float)
    missing = np.isnan(values)
    means = np.nansum(values, axis=1) / np.maximum((~missing).sum(axis=1), 1)
    return np.where(missing, means[:, None], values)


def as_biclusters(blocks: Sequence[Block], shape: Sequence[int]) -> dbicl.Biclusters:
    candidates = [Candidate(np.sort(rows), np.ones(len(rows), np.int8), cols) for rows, cols in blocks]
    axes = xr.Dataset(coords={"feature": np.arange(shape[0]), "sample": np.arange(shape[1])})
    return dbicl.Biclusters.from_candidates(candidates, axes, {})


def shuffled(values: np.ndarray, blocks: Sequence[Block], seed: int) -> tuple[np.ndarray, dbicl.Biclusters]:
    """The matrix with rows and columns in random order, and the blocks at their new positions."""
    generator = np.random.default_rng(seed)
    row_order, col_order = (generator.permutation(size) for size in values.shape)
    row_place, col_place = np.argsort(row_order), np.argsort(col_order)
    moved = [(row_place[rows], col_place[cols]) for rows, cols in blocks]
    return values[np.ix_(row_order, col_order)], as_biclusters(moved, values.shape)


class Planted(NamedTuple):
    name: str
    """Such as "overlap_3_3_data1" or "square_15_15_typeIV_data2"."""
    family: str
    """One of ``FAMILIES``."""
    values: np.ndarray
    truth: dbicl.Biclusters


def unibic_benchmark(bench: Bench) -> Iterator[Planted]:
    """The matrices of Wang et al. 2016, shuffled. A quick run takes one of each family."""
    seen = set()
    for path in sorted(bench.data("unibic-benchmark").glob("*.txt.gz")):
        name = path.name.removesuffix(".txt.gz")
        kind = re.search(r"_type([IV]+)_", name)
        family = f"type {kind[1]}" if kind else name.partition("_")[0]
        if bench.quick and family in seen:
            continue
        seen.add(family)
        values = pd.read_csv(path, sep="\t", index_col=0).dropna(axis=1, how="all").to_numpy()
        listed = re.findall(r"Bicluster\((.*)\)", path.with_name(f"{name}_hiddenBics.txt").read_text())
        blocks = [tuple(map(np.array, json.loads(f"[{pair}]"))) for pair in listed]
        yield Planted(name, family, *shuffled(values, blocks, bench.seed))


def gaussian(generator: np.random.Generator, shape: Shape) -> np.ndarray:
    return generator.normal(size=shape)


def mostly_zeros(generator: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.where(generator.random(shape) < 0.8, 0.0, 1.0 + generator.poisson(3, shape))


def zero_rows(generator: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.where(generator.random((shape[0], 1)) < 0.15, 0.0, generator.normal(size=shape))


def column_offsets(generator: np.random.Generator, shape: Shape) -> np.ndarray:
    # Faint offsets are the hard ones: too small to see, yet enough to order thousands of rows.
    spread = generator.choice([0.1, 0.3, 1.0, 3.0])
    return generator.normal(size=shape) + generator.normal(0, spread, shape[1])


def holed(generator: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.where(generator.random(shape) < 0.25, np.nan, generator.normal(size=shape))


def expected_counts(generator: np.random.Generator, shape: Shape) -> np.ndarray:
    """Log-normal depth of SD 0.5, times gene means of which over a quarter are below one read."""
    return generator.lognormal(1.5, 2.5, (shape[0], 1)) * generator.lognormal(0, 0.5, shape[1])


def poisson_counts(generator: np.random.Generator, shape: Shape) -> np.ndarray:
    return generator.poisson(expected_counts(generator, shape)).astype(float)


NOISE: dict[str, Callable[[np.random.Generator, Shape], np.ndarray]] = {
    "Gaussian": gaussian,
    "counts with 80% zeros": mostly_zeros,
    "15% all-zero rows": zero_rows,
    "column offsets": column_offsets,
    "25% missing": holed,
    "Poisson counts with depth": poisson_counts,
}


def noise(kind: str, shape: Shape, seed: int) -> np.ndarray:
    return NOISE[kind](np.random.default_rng([seed, list(NOISE).index(kind)]), shape)

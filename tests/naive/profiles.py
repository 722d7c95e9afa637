"""References for rows as directions, and the rows to try them on."""

import numpy as np

WIDTHS = [2, 7, 63, 64, 65, 255, 256, 257]


def random_cells(n_rows, n_cols, seed=0):
    """int8 rows, with the scales that give them length 1. Some follow one direction, or its reverse."""
    random = np.random.default_rng([seed, n_rows, n_cols])
    shared = np.random.default_rng(n_cols).normal(size=n_cols)
    values = random.normal(size=(n_rows, n_cols)) + random.choice([-1, 0, 0, 1], (n_rows, 1)) * shared
    cells = np.rint(63 * values / np.abs(values).max(axis=1, keepdims=True)).astype(np.int8)
    return cells, (1 / np.linalg.norm(cells.astype(float), axis=1)).astype(np.float32)


def cosines(first, second):
    first, second = (each / np.linalg.norm(each.astype(float), axis=1)[:, None] for each in (first, second))
    return first @ second.T


def nearest_sizes(table, least, count):
    """The largest sizes in each line that reach ``least``, padded with 0."""
    sizes = np.where(np.abs(table) >= least, np.abs(table), 0)
    return -np.sort(-np.pad(sizes, ((0, 0), (0, count))), axis=1)[:, :count]

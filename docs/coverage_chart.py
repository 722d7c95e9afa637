"""Draws what `find` recovers, by size: ``python docs/coverage_chart.py MATRIX NAME [PATH]``, from a checkout.

The chart in the docs is of the ALL leukaemias, ``real/leukemia_all.tsv.gz`` of the benchmarks' data sets.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import dbicl

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.datasets import with_orders

ROWS = 5, 10, 20, 50, 200
COLS = 8, 12, 20, 30, 50
COPIES = 3
CHART = Path(__file__).with_name("coverage.png")


def recoveries(background):
    """Rows by columns. Each width is one run, which holds the orders of every height."""
    table = np.zeros((len(ROWS), len(COLS)))
    for place, n_cols in enumerate(COLS):
        values, truth = with_orders(background, [(n_rows, n_cols) for n_rows in ROWS] * COPIES, seed=0)
        bests = dbicl.scores.jaccard(truth, dbicl.find(values, progress=False)).max(axis=1, initial=0)
        table[:, place] = bests.reshape(COPIES, -1).mean(axis=0)
    return table


def main(source, name, path=CHART):
    real = dbicl.open_matrix(source).values
    backgrounds = {"In noise": np.random.default_rng(0).normal(size=real.shape), f"In {name}": real}
    figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.4), sharey=True, layout="constrained")
    for ax, (title, background) in zip(axes, backgrounds.items(), strict=True):
        table = recoveries(background)
        ax.imshow(table, cmap="Blues", vmin=0, vmax=1.2, origin="lower", aspect="auto")
        for (row, column), value in np.ndenumerate(table):
            colour = "white" if value > 0.7 else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=9)
        ax.set_xticks(range(len(COLS)), COLS)
        ax.set_yticks(range(len(ROWS)), ROWS)
        ax.set_title(title, loc="left", fontsize=10)
        ax.set_xlabel("samples in the order", fontsize=9)
    axes[0].set_ylabel("genes in the order", fontsize=9)
    heading = "Recovery of exact orders among {:,} genes × {:,} samples (1 is whole, mean of {})"
    figure.suptitle(heading.format(*real.shape, COPIES), fontsize=10)
    figure.savefig(path, dpi=110)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

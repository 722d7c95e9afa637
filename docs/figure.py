"""Draws the README's figure from simulated data: ``python docs/figure.py [PATH]``."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import dbicl


def main(path):
    matrix, _ = dbicl.simulate((200, 50), blocks=[(60, 16)], reversed_rows=0.25, noise=0.08)
    bicluster = dbicl.find(matrix)[0]
    figure, (left, middle, right) = plt.subplots(
        1, 3, figsize=(11, 3.3), width_ratios=[1, 1.1, 1.2], layout="constrained"
    )
    left.imshow(matrix, cmap="RdBu_r", vmin=-2, vmax=2, aspect="auto", interpolation="nearest")
    left.set(xticks=[], yticks=[], frame_on=False)
    left.set_xlabel("50 samples", fontsize=9)
    left.set_ylabel("200 features", fontsize=9)
    dbicl.plot.heatmap(bicluster, matrix, all_samples=False, hubs=0, ax=middle)
    dbicl.plot.profile(bicluster, matrix, ax=right)
    found = "The bicluster that dbicl finds in it ({} × {})".format(*bicluster.shape)
    for ax, title in (left, "A simulated matrix"), (middle, found), (right, "Its features share one order"):
        ax.set_title(title, loc="left", fontsize=10)
        ax.set_xticks([])
    figure.savefig(path, dpi=110)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(__file__).with_suffix(".png"))

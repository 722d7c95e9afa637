"""Draws the README's figure: ``python docs/figure.py [PATH [URL]]``.

It shows the human tissue atlas of Su et al. 2002, fetched from GEO. Offline it shows a simulation.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import dbicl

GEO = "https://ftp.ncbi.nlm.nih.gov/geo/datasets/GDSnnn/GDS181/soft/GDS181.soft.gz"
PICTURE = Path(__file__).with_suffix(".png")
N_MODULES = 20


def fetched(url):
    with TemporaryDirectory() as folder, urlopen(url, timeout=30) as reply:
        path = Path(folder, "GDS181.soft.gz")
        path.write_bytes(reply.read())
        return dbicl.open_matrix(path).load()


def simulated():
    programmes = [(genes, 4) for genes in range(20, 100, 10)]
    matrix, truth = dbicl.simulate((3000, 84), background="realistic", programmes=programmes)
    tissues = [f"tissue {number}" for number in truth.activity().idxmax(axis=1)]
    return matrix.assign_coords(
        symbol=matrix["feature"].variable,
        tissue=("sample", np.where(truth.active().any(axis=1), tissues, "other")),
    )


def draw_atlas(result, matrix, ax):
    """Modules by tissues, with each tissue under the module that is highest in it."""
    means = result.activity().groupby(matrix.tissue.values).mean()
    means = means.iloc[np.lexsort([-means.max(axis=1), means.to_numpy().argmax(axis=1)])]
    image = ax.imshow(means.T, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto")
    hubs = [list(dict.fromkeys(matrix.symbol.values[each.rows[each.by_weight]]))[:2] for each in result]
    ax.set_xticks(range(len(means)), means.index, rotation=90)
    ax.set_yticks(range(len(result)), [", ".join(names) for names in hubs])
    ax.tick_params(length=0, labelsize=8)
    ax.set_frame_on(False)
    bar = ax.figure.colorbar(image, shrink=0.4, aspect=12, pad=0.02, ticks=[-3, 0, 3])
    bar.set_label("mean activity", fontsize=8)
    bar.ax.tick_params(labelsize=8)
    bar.outline.set_visible(False)


def main(path=PICTURE, url=GEO):
    try:
        matrix, study, marker = fetched(url), "a human tissue atlas", "SNAP25"
    except OSError as error:
        print(f"Drawing a simulation, since GDS181 could not be fetched: {error}", file=sys.stderr)
        matrix, study, marker = simulated(), "a simulated study", None
    result = dbicl.find(matrix)
    shown, one = result[:N_MODULES], result.filter(features=marker)[0]
    figure = plt.figure(figsize=(12, 5), layout="constrained")
    left, right = (half.subplots() for half in figure.subfigures(1, 2, width_ratios=[1.55, 1]))
    draw_atlas(shown, matrix, left)
    dbicl.plot.heatmap(one, matrix, annotations=[], hubs=10, ax=right)
    left.set_title(f"The first {len(shown)} of {len(result)} modules in {study}", loc="left", fontsize=10)
    right.set_title(f"One of them, with its {len(one.rows)} features", loc="left", fontsize=10)
    figure.savefig(path, dpi=110)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Run the published C and C++ programs, and read what they find."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks.datasets import Block, as_biclusters
from benchmarks.figures import Bytes, Capped, Seconds
from benchmarks.harness import Bench, CommandFailed, command
from dbicl import Biclusters

NAMES = {"unibic": "UniBic", "recbic": "RecBic", "arbic": "ARBic"}
_BLOCK = re.compile(r"Genes[^:\n]*:\s*((?:g\d+\s+)*)Cond[^:\n]*:\s*((?:c\d+\s+)*)")


class PeerRun(NamedTuple):
    """All None where the peer is absent or crashed. ``found`` is None too where it was stopped."""

    seconds: Seconds | None = None
    peak: Bytes | None = None
    found: Biclusters | None = None


def write_table(values: ArrayLike, path: Path) -> Path:
    """The tab-separated form that the peers and ``dbicl run`` all read."""
    frame = pd.DataFrame(np.asarray(values)).add_prefix("g", axis=0).add_prefix("c", axis=1)
    frame.to_csv(path, sep="\t", index_label="gene", float_format="%.7g")
    return path


def read_blocks(report: str) -> list[Block]:
    def positions(labels: str) -> np.ndarray:
        return np.array([int(label[1:]) for label in dict.fromkeys(labels.split())], np.int64)

    return [(positions(rows), positions(cols)) for rows, cols in _BLOCK.findall(report)]


def option_sets(name: str, truth: Biclusters) -> list[list[object]]:
    """The options that served a peer best on planted data. They give away the truth's number and size."""
    count, fewest_rows, widths = len(truth), int(truth.n_rows.min()), truth.n_cols
    if name == "unibic":
        papers = ["-o", count, "-q", 0.5, "-r", truth.axes.sizes["sample"]]
        return [papers, [*papers, "-f", 0.25, "-k", max(4, widths.min() * 2 // 3)]]
    sized = ["-o", count, "-z", widths.max(), "-x", fewest_rows * 4 // 5]
    # -a looks for constant biclusters.
    return [[*sized, "-c", 1, "-f", 0.5], [*sized, "-a"]]


def best_options(name: str, truth: Biclusters) -> list[object]:
    """The quickest of :func:`option_sets` that finds trends."""
    return option_sets(name, truth)[0]


def run_peer(
    bench: Bench, name: str, values: ArrayLike, options: Sequence[object], *, cap: float, repeats: int = 1
) -> PeerRun:
    """Time one of ``NAMES`` as a whole command on a matrix without missing cells."""
    if name not in bench.peers:
        return PeerRun()
    # The peers write beside their input, and keep its path in a short buffer.
    with tempfile.TemporaryDirectory(dir=bench.scratch) as temporary:
        folder = Path(temporary)
        arguments = [bench.peers[name], "-i", write_table(values, folder / "matrix").name, *options]
        try:
            ran = command(arguments, repeats=repeats, cap=cap * bench.patience, cwd=folder)
        except CommandFailed as failure:
            print(f"{NAMES[name]} failed: {failure}")
            return PeerRun()
        if isinstance(ran.seconds, Capped):
            return PeerRun(ran.seconds, ran.peak)
        blocks = [block for path in sorted(folder.glob("*blocks")) for block in read_blocks(path.read_text())]
    return PeerRun(ran.seconds, ran.peak, as_biclusters(blocks, np.shape(values)))

"""Gene modules of a real matrix, by `find` and by the methods that biologists compare it with."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import dbicl
from benchmarks.datasets import filled
from benchmarks.figures import Capped, Seconds
from benchmarks.harness import Bench, Timed, command
from benchmarks.peers import write_table
from dbicl.model.on_off import is_on

MOST_MODULES = 300
CLUSTERS = 50
COMPONENTS = 100
COMPONENT_SDS = 4
PEER_CAP = 900
WGCNA = """
values <- t(read.delim("matrix.tsv", row.names = 1))
suppressMessages(library(WGCNA))
seconds <- system.time(found <- blockwiseModules(values, networkType = "signed", power = 12,
    minModuleSize = 5, deepSplit = 4, numericLabels = TRUE))[["elapsed"]]
write(c(seconds, found$colors), "found.txt", ncolumns = 1)
"""


class Modules(NamedTuple):
    """The first ``MOST_MODULES`` of a result, which are all that a score counts."""

    rows: list[np.ndarray]
    activity: np.ndarray
    """Modules by samples."""
    active: np.ndarray

    @classmethod
    def of(cls, result: dbicl.Biclusters) -> "Modules":
        first = result[:MOST_MODULES]
        return cls([each.rows for each in first], first.activity().values.T, first.active().values.T)

    @classmethod
    def cut(cls, rows: Sequence[np.ndarray], activity: np.ndarray) -> "Modules":
        """For a method that names no samples: they are cut as dbicl cuts its own."""
        activity = activity[:MOST_MODULES]
        active = np.array([is_on(each) for each in activity], bool).reshape(activity.shape)
        return cls(list(rows[:MOST_MODULES]), activity, active)

    @classmethod
    def averaged(cls, rows: Sequence[np.ndarray], values: np.ndarray) -> "Modules":
        return cls.cut(rows, np.reshape([values[each].mean(axis=0) for each in rows], (-1, values.shape[1])))


def centred(matrix: xr.DataArray) -> np.ndarray:
    values = filled(matrix)
    return values - values.mean(axis=1, keepdims=True)


def standardised(matrix: xr.DataArray) -> np.ndarray:
    values = centred(matrix)
    return values / np.maximum(values.std(axis=1, keepdims=True), 1e-12)


def k_means(matrix: xr.DataArray, seed: int) -> Modules:
    from sklearn.cluster import KMeans

    values = standardised(matrix)
    labels = KMeans(CLUSTERS, n_init=3, random_state=seed).fit_predict(values)
    return Modules.averaged([np.flatnonzero(labels == label) for label in np.unique(labels)], values)


def unmix(values: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """One FastICA run: components by rows, in SDs, and components by samples."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # Centred rows have one dimension fewer than there are columns.
    model = FastICA(min(COMPONENTS, values.shape[1] - 1), random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit_transform(values).T, model.mixing_.T


def fast_ica(matrix: xr.DataArray, seed: int, as_imodulons: bool = False) -> Modules:
    """A module for each sign of a component of standardised rows. iModulons have both, of centred rows."""
    loadings, activity = unmix((centred if as_imodulons else standardised)(matrix), seed)
    members = np.abs(loadings) if as_imodulons else np.vstack([loadings, -loadings])
    rows = [np.flatnonzero(each) for each in members > COMPONENT_SDS if each.any()]
    # One activity for each component, or its two sides would count as twins.
    return Modules.cut(rows, activity)


def wgcna(bench: Bench, matrix: xr.DataArray) -> Timed:
    """The time is that of ``blockwiseModules`` alone. There are no modules if it was stopped."""
    rscript, values = bench.peer("wgcna"), standardised(matrix)
    with tempfile.TemporaryDirectory(dir=bench.scratch) as temporary:
        folder = write_table(values, Path(temporary, "matrix.tsv")).parent
        (folder / "modules.R").write_text(WGCNA)
        ran = command([rscript, "modules.R"], cap=PEER_CAP * bench.patience, cwd=folder)
        if isinstance(ran.seconds, Capped):
            return Timed(ran.seconds, None)
        seconds, *labels = np.loadtxt(folder / "found.txt")
    rows = [np.flatnonzero(labels == label) for label in np.setdiff1d(labels, [0])]
    return Timed(Seconds(seconds), Modules.averaged(rows, values))


def unpast(bench: Bench, matrix: xr.DataArray) -> Timed:
    """As a whole command, since it only reads files. There are no modules if it was stopped."""
    program, values = bench.peer("unpast"), standardised(matrix)
    with tempfile.TemporaryDirectory(dir=bench.scratch) as temporary:
        table = write_table(values, Path(temporary, "matrix.tsv"))
        arguments = [program, "--exprs", table, "-o", table.with_name("out"), "--no_binary_save"]
        ran = command(arguments, cap=PEER_CAP * bench.patience)
        if isinstance(ran.seconds, Capped):
            return Timed(ran.seconds, None)
        path = table.with_name("out") / "biclusters.tsv"
        found = pd.read_csv(path, sep="\t", comment="#").to_dict("records") if path.exists() else []

    def positions(labels: str) -> np.ndarray:
        return np.array([int(label[1:]) for label in labels.split()])

    modules = Modules.averaged([positions(each["genes"]) for each in found], values)
    for active, each in zip(modules.active, found, strict=False):
        active[:] = np.isin(np.arange(len(active)), positions(each["samples"]))
    return Timed(ran.seconds, modules)

"""What a biologist waits for after loading a study: each step as a call and as a command."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import dbicl
from benchmarks.figures import text
from benchmarks.harness import DBICL, Bench, Row, command, once, part, quiet, warm
from benchmarks.suites.cells import write_atlas


class Study(NamedTuple):
    matrix: Path
    cohort: Path
    gene_sets: Path


def _with_half(name: str, cells: anndata.AnnData, folder: Path) -> tuple[Path, Path]:
    paths = folder / f"{name}.h5ad", folder / f"{name}-half.h5ad"
    cells.write_h5ad(paths[0])
    cells[::2].copy().write_h5ad(paths[1])
    return paths


def _studies(bench: Bench) -> Iterator[tuple[str, Study]]:
    def table(name: str) -> Path:
        return bench.data(f"modules/{name}.tsv.gz")

    terms = bench.data("gene-sets/human_go_bp.gmt")
    yield "gse3143", Study(table("gse3143"), table("brca"), terms)
    if bench.quick:
        return
    yield "LUAD", Study(table("luad"), table("ucec_rna"), terms)
    counts = dbicl.open_matrix(table("pbmc")).to_pandas()
    blood = anndata.AnnData(sparse.csr_matrix(counts.T.to_numpy(np.float32)), counts.T[[]], counts[[]])
    yield "PBMC", Study(*_with_half("blood", blood, bench.scratch), terms)
    write_atlas(path := bench.scratch / "atlas.h5ad", (5000, 20_000), 20, bench.seed)
    atlas = anndata.read_h5ad(path)
    atlas.var_names = blood.var_names[:5000]
    yield "simulated cells", Study(*_with_half("atlas", atlas, bench.scratch), terms)


def _times(study: Study, bench: Bench, is_first: bool) -> Row:
    matrix, cohort = dbicl.open_matrix(study.matrix), dbicl.open_matrix(study.cohort)
    sets, rng, n = dbicl.read_gene_sets(study.gene_sets), np.random.default_rng(bench.seed), matrix.shape[1]
    traits = {"group": rng.choice(list("ABCDEFGH"), n), "age": rng.normal(60, 10, n)}
    outcome = {"time": rng.exponential(size=n), "event": rng.integers(2, size=n)}
    sheet = pd.DataFrame(traits | outcome, pd.Index(matrix["sample"].values, name="sample"))
    sheet.to_csv(bench.scratch / "sheet.csv")

    def timed(call: Callable[[], object], words: list[object]) -> tuple[str, Any]:
        whole = command([*DBICL, *words, "--overwrite"], cwd=bench.scratch)
        # The first study leaves the libraries imported and the kernels loaded.
        seconds, value = warm(call, repeats=1) if is_first else once(call)
        return f"{text(seconds)} / {text(whole.seconds)}", value

    finding, result = timed(lambda: dbicl.find(matrix), ["run", study.matrix, "-o", "result.zarr"])
    page = bench.scratch / "report.html"
    known = ["result.zarr", "--samples", "sheet.csv"]
    steps = {
        "`activity` in another cohort": (
            lambda: result.activity(cohort),
            ["project", "result.zarr", study.cohort, "--activity", "-o", "activity.tsv"],
        ),
        "`project`": (
            lambda: result.project(cohort),
            ["project", "result.zarr", study.cohort, "-o", "held.tsv"],
        ),
        "`associate`, with survival": (
            lambda: dbicl.associate(result, sheet, covariates="age"),
            ["associate", *known, "--covariate", "age", "-o", "links.tsv"],
        ),
        "`enrich`": (
            lambda: dbicl.enrich(result, sets),
            ["enrich", "result.zarr", study.gene_sets, "-o", "terms.tsv"],
        ),
        "`report`": (
            lambda: dbicl.report(result, page, matrix=matrix, samples=sheet, gene_sets=sets, overwrite=True),
            ["report", *known, "--gene-sets", study.gene_sets, "-o", page],
        ),
    }
    size = {"genes × samples": f"{len(matrix):,} × {n:,}", "modules": len(result), "`find`": finding}
    return size | {name: timed(*step)[0] for name, step in steps.items()}


@part(timed=True)
def speed(bench: Bench) -> Iterator[Row]:
    """Each step as a warm call on an opened matrix / as a whole command, which reads the compressed table or
    the h5ad. The other cohort is BRCA for gse3143, UCEC for LUAD, and half of the cells for single cells.
    The sheet is random: eight groups, survival, and an age as covariate. The gene sets are GO's.
    """
    with quiet():
        times = {name: _times(study, bench, name == "gse3143") for name, study in _studies(bench)}
    for step in times["gse3143"]:
        yield {"": step, **{name: each[step] for name, each in times.items()}}

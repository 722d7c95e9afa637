"""Whole commands, imports included, and the first run on a machine."""

import sys
from collections.abc import Iterator
from pathlib import Path

import dbicl
from benchmarks.datasets import CLEAN
from benchmarks.figures import Seconds, at_least, at_most, holds, ratio
from benchmarks.harness import DBICL, Bench, Finished, Row, command, first_run, part
from benchmarks.peers import best_options, run_peer, write_table

HEAVY = ("numpy", "pandas", "xarray", "numba", "dask", "zarr", "scipy", "distributed", "matplotlib")


def planted_table(bench: Bench) -> tuple[Path, dbicl.Biclusters]:
    setting = CLEAN["8 of about 220 × 9 in 2,000 × 100"]
    matrix, truth = dbicl.simulate(**setting, reversed_rows=0.2, seed=bench.seed)
    return write_table(matrix, bench.scratch / "matrix.tsv"), truth


def heavy_imports(arguments: list[object]) -> list[str]:
    log = command(arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    return [library for library in HEAVY if library in imported]


def cost(finished: Finished) -> Row:
    return {"time": finished.seconds, "peak memory": finished.peak}


@part(timed=True)
def commands(bench: Bench) -> Iterator[Row]:
    """Whole commands with kernels compiled, on a TSV of 2,000 × 100 that holds 8 trends."""
    table, truth = planted_table(bench)
    output = bench.scratch / "result.zarr"
    repeats = bench.pick(5, 1)

    loaded = heavy_imports([*DBICL, "--help"])
    yield {
        "command": "`dbicl --help`",
        **cost(command([*DBICL, "--help"], repeats=repeats)),
        "heavy imports": at_most(len(loaded), 0),
    }
    search = [*DBICL, "run", table, "-o", output, "--overwrite"]
    loaded = heavy_imports(search)
    ours = command(search, repeats=repeats)
    ce = dbicl.scores.ce(dbicl.open_result(output), truth)
    yield {"command": "`dbicl run`", **cost(ours), "heavy imports": ", ".join(loaded), "CE": ce}
    floor = command([sys.executable, "-c", f"import {', '.join(loaded)}"], repeats=repeats)
    yield {"command": "Python, importing only those", **cost(floor)}

    values = dbicl.open_matrix(table).values
    peer = run_peer(bench, "recbic", values, best_options("recbic", truth), cap=bench.pick(90, 1))
    yield {
        "command": "RecBic",
        "time": peer.seconds,
        "peak memory": peer.peak,
        "CE": "" if peer.found is None else dbicl.scores.ce(peer.found, truth),
        "`dbicl run` is faster by": at_least(ratio(peer.seconds, ours.seconds), 10),
    }


@part(timed=True)
def first(bench: Bench) -> Iterator[Row]:
    """`dbicl run` on that table with an empty kernel cache, and again with the cache that it left. Then on a
    table of 300 columns, which should need little or nothing compiled.
    """
    table, _ = planted_table(bench)
    wide = write_table(dbicl.simulate((2000, 300), blocks=[(220, 12)] * 8)[0], bench.scratch / "wide.tsv")
    for method in bench.pick(["find", "bicspam", "unibic"], ["unibic"]):
        search = [*DBICL, "run", table, "--method", method, "-o", bench.scratch / "out.zarr", "--overwrite"]
        cache = bench.scratch / method
        cold = first_run(search, cache)
        again = command(search, env={"DBICL_CACHE_DIR": str(cache)})
        yield {
            "method": f"`{method}`",
            "first run": at_most(cold.seconds, 12) if method == "find" else cold.seconds,
            "second run": again.seconds,
            "compiling": at_most(Seconds(cold.seconds - again.seconds), 30),
            "300 columns": command(
                [wide if word is table else word for word in search], env={"DBICL_CACHE_DIR": str(cache)}
            ).seconds,
            "says so, the first time only": holds(
                "compiling" in cold.stderr and "compiling" not in again.stderr
            ),
        }

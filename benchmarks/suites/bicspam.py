"""BicSPAM and its miner: the paper's experiments, and SPMF side by side."""

from collections.abc import Iterator
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np

import dbicl
from benchmarks.datasets import REAL_SETS
from benchmarks.figures import Bytes, Share, at_least, at_most, holds, ratio
from benchmarks.harness import DBICL, Bench, Row, command, part, warm

SETTINGS = "1000x75", "2000x100"
RANGES = {"uniform": 2.0, "gaussian": 6.0}
Steps = tuple[tuple[int, ...], ...]


def write_sequences(values: np.ndarray, path: Path) -> Path:
    """SPMF's format: each row's columns by rising value, with tied columns in one itemset."""
    with path.open("w") as file:
        for row in values:
            order = [col for col in np.argsort(row, kind="stable").tolist() if not np.isnan(row[col])]
            itemsets = (" ".join(str(col + 1) for col in tied) for _, tied in groupby(order, row.__getitem__))
            print(*(f"{itemset} -1" for itemset in itemsets), "-2", file=file)
    return path


def spmf_command(bench: Bench, algorithm: str, values: np.ndarray, percent: int) -> list[object]:
    source = write_sequences(values, bench.scratch / "sequences.txt")
    java = ["java", f"-Djava.util.prefs.userRoot={bench.scratch}", "-jar", bench.peer("spmf")]
    return [*java, "run", algorithm, source, bench.scratch / "patterns.txt", f"{percent}%"]


def spmf_patterns(bench: Bench) -> dict[Steps, int]:
    patterns = {}
    for line in (bench.scratch / "patterns.txt").read_text().splitlines():
        items, support = line.split("#SUP:")
        steps = [tuple(int(item) - 1 for item in step.split()) for step in items.split("-1")]
        patterns[tuple(filter(None, steps))] = int(support)
    return patterns


def our_patterns(result: dbicl.Biclusters) -> dict[Steps, int]:
    return {
        tuple(tuple(each.cols[each.levels == level].tolist()) for level in range(each.levels[-1] + 1)): size
        for each, size in zip(result, result.n_rows.tolist(), strict=True)
    }


@part(timed=False)
def identity(bench: Bench) -> Iterator[Row]:
    """The miner against SPMF on 200 × 14 with two planted orders, at 10% support. Ties are read as "xor"."""
    matrix, _ = dbicl.simulate((200, 14), blocks=[(50, 7), (40, 6)], seed=bench.seed)
    holed = np.where(np.random.default_rng(bench.seed).random(matrix.shape) < 0.1, np.nan, matrix.values)
    inputs = {"distinct values": matrix.values, "ties and 10% missing": np.round(1.5 * holed)}
    for (name, values), (algorithm, kind) in product(
        inputs.items(), [("PrefixSpan", "all"), ("BIDE+", "closed")]
    ):
        command(spmf_command(bench, algorithm, values, 10))
        ours = our_patterns(dbicl.mine_patterns(values, min_rows=0.1, min_cols=1, kind=kind, ties="xor"))
        same = holds(ours == spmf_patterns(bench))
        yield {"input": name, "SPMF": algorithm, "patterns": len(ours), "same patterns and supports": same}


@part(timed=True)
def speed(bench: Bench) -> Iterator[Row]:
    """All patterns of 5 columns or more at 10% support, warm, beside SPMF's PrefixSpan.

    SPMF has one thread and no minimum length. It is stopped at 300 times our time on one thread.
    """
    for setting in bench.pick(SETTINGS, ["100x30"]):
        values = dbicl.simulate(setting=f"bicspam-{setting}", seed=bench.seed)[0].values
        options: dict[str, Any] = {"min_rows": 0.1, "min_cols": 5, "kind": "all"}
        alone = warm(lambda: dbicl.mine_patterns(values, client=dbicl.Threads(1), **options))
        ours = warm(lambda: dbicl.mine_patterns(values, **options))
        peer = None
        if "spmf" in bench.peers:
            cap = max(30.0, 300 * alone.seconds) * bench.patience
            peer = command(spmf_command(bench, "PrefixSpan", values, 10), cap=cap).seconds
        yield {
            "matrix": values.shape,
            "patterns": len(ours.value),
            "dbicl": ours.seconds,
            "one thread": alone.seconds,
            "SPMF": peer,
            "ratio": ratio(peer, ours.seconds) if bench.quick else at_least(ratio(peer, ours.seconds), 200),
            "ratio on one thread": ratio(peer, alone.seconds),
        }


@part(timed=False)
def sampling(bench: Bench) -> Iterator[Row]:
    """Guarantee 2: how often a pattern that is exactly at the 20% threshold of 20,000 rows is missed."""
    values = np.random.default_rng(bench.seed).random((20_000, 5))
    values[:4000] = np.sort(values[:4000])
    values[4000:, 0] = 2
    for epsilon, risk in [(0.05, 0.2), (0.05, 0.05), (0.02, 0.01)]:
        options: dict[str, Any] = {"min_rows": 0.2, "min_cols": 5, "epsilon": epsilon, "risk": risk}
        runs = [dbicl.mine_patterns(values, seed=seed, **options) for seed in bench.seeds(400, 20)]
        missed = Share(np.mean([len(run) == 0 for run in runs]))
        size = runs[0].attrs["search"]["sample_rows"]
        yield {
            "epsilon": epsilon,
            "risk": risk,
            "sample": size,
            "runs": len(runs),
            "missed": at_most(missed, risk),
        }


def match_scores(bench: Bench, setting: str, planting: dict[str, Any], **options: Any) -> np.ndarray:
    """Found against hidden and hidden against found, over rows and then over cells, on both backgrounds."""
    scores = []
    for seed, (background, extent) in product(bench.seeds(2), list(RANGES.items())[: bench.pick(2, 1)]):
        noisy = {**planting, "uniform_noise": planting.get("uniform_noise", 0) * extent}
        matrix, truth = dbicl.simulate(
            setting=f"bicspam-{setting}", background=background, seed=seed, **noisy
        )
        found = dbicl.bicspam(matrix, progress=False, **options)
        pairs = product(["rows", "cells"], [(found, truth), (truth, found)])
        scores.append([dbicl.scores.match_score(*pair, over=over) for over, pair in pairs])
    return np.mean(scores, axis=0)


def scored(scores: np.ndarray, rows: float | None = None, cells: float | None = None) -> Row:
    names = "rows, found", "rows, hidden", "cells, found", "cells, hidden"
    targets = rows, rows, cells, cells
    return {
        name: score if target is None else at_least(score, target)
        for name, score, target in zip(names, scores.tolist(), targets, strict=True)
    }


@part(timed=False)
def table_one(bench: Bench) -> Iterator[Row]:
    """Match scores at defaults on the paper's Table 1, as the mean over uniform and Gaussian backgrounds.

    "Found" is how well the hidden biclusters describe those found, and "hidden" how well each is recovered.
    """
    for setting in bench.pick(["100x30", "500x50", *SETTINGS], ["500x50"]):
        targets = (0.95, 0.9) if setting in SETTINGS else ()
        yield {"matrix": setting, **scored(match_scores(bench, setting, {}), *targets)}


@part(timed=False)
def noise(bench: Bench) -> Iterator[Row]:
    """The same with uniform noise on every cell, as a share of the range: 2 if uniform, 6 if Gaussian."""
    for setting, share in bench.pick(list(product(SETTINGS, [0.025, 0.05, 0.075, 0.1])), [("500x50", 0.025)]):
        scores = match_scores(bench, setting, {"uniform_noise": share})
        yield {"matrix": setting, "noise, ±": Share(share), **scored(scores, 0.9 if share == 0.05 else None)}


@part(timed=False)
def robustness(bench: Bench) -> Iterator[Row]:
    """Missing cells, cells replaced by noise, and rows with their sign reversed."""
    cases: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "5% missing, δ-replace": ({"missing": 0.05}, {"missing": "delta"}),
        "10% noisy cells, extension": ({"replaced": 0.1}, {"extend": "statistical"}),
        "30% reversed rows, symmetries": ({"reversed_rows": 0.3}, {"symmetries": "rows"}),
    }
    for (name, (planting, options)), setting in product(cases.items(), bench.pick(SETTINGS, ["500x50"])):
        scores = match_scores(bench, setting, planting, **options)
        yield {"case": name, "matrix": setting, **scored(scores, bench.pick(0.9, None))}


@part(timed=False)
def choices(bench: Bench) -> Iterator[Row]:
    """What each option is worth on 1,000 × 75. All but the presets mine exactly at 7% support."""
    bare: dict[str, Any] = {"support": 0.07, "merge": "none", "extend": "none", "filter": "none"}
    clean, holed, noisy = ("clean", {}), ("5% missing", {"missing": 0.05}), ("5% noisy", {"replaced": 0.05})
    cases: list[tuple[tuple[str, dict[str, Any]], dict[str, Any]]] = [
        *((clean, {"preset": preset}) for preset in ("paper", "dynamic")),
        *((clean, {"kind": kind}) for kind in ("all", "closed", "maximal")),
        *((holed, {"missing": handler}) for handler in ("restrictive", "delta", "relaxed")),
        *((noisy, {"merge": merge}) for merge in ("none", "overlap", "homogeneity")),
        *((noisy, {"merge": "overlap", "extend": way}) for way in ("statistical", "greedy")),
        *((noisy, {"merge": "overlap", "filter": way}) for way in ("statistical", "greedy", "remine")),
        (noisy, {"support": 0.1, "extend": "support"}),
    ]
    for (data, planting), options in bench.pick(cases, cases[3:4]):
        scores = match_scores(
            bench, "1000x75", planting, **(options if "preset" in options else bare | options)
        )
        listed = ", ".join(f"{name}={value}" for name, value in options.items())
        yield {"data": data, "options": listed, **scored(scores)}


def whole_run(bench: Bench, source: Path) -> tuple[Row, dbicl.Biclusters]:
    output = bench.scratch / "result.zarr"
    ran = command([*DBICL, "run", source, "--method", "bicspam", "-o", output, "--overwrite"])
    found = dbicl.open_result(output)
    memory = at_most(Bytes(ran.peak), 2e9)
    return {
        "shape": found.matrix_shape,
        "time": ran.seconds,
        "memory": memory,
        "biclusters": len(found),
    }, found


@part(timed=True)
def large(bench: Bench) -> Iterator[Row]:
    """A whole `dbicl run --method bicspam` at defaults, where two biclusters take up 5% of the cells."""
    narrow = (20_000, 200), (5000, 20)
    for shape, block in bench.pick([narrow, ((20_000, 200), (2000, 50))], [((1000, 30), (100, 8))]):
        matrix, truth = dbicl.simulate(shape, blocks=[block] * 2, seed=bench.seed)
        dbicl.convert(matrix, bench.scratch / "matrix.zarr", overwrite=True, progress=False)
        row, found = whole_run(bench, bench.scratch / "matrix.zarr")
        yield {"planted": block, **row, "CE": dbicl.scores.ce(found, truth)}


@part(timed=True)
def real(bench: Bench) -> Iterator[Row]:
    """The same on the public sets."""
    sets = {**REAL_SETS, "breast miRNA": "breast_mirna.tsv.gz", "breast protein": "breast_protein.tsv.gz"}
    for name in bench.pick(list(sets), ["yeast cell cycle"]):
        yield {"set": name, **whole_run(bench, bench.data(f"real/{sets[name]}"))[0]}

"""Every public call and command, on inputs of many kinds and two sizes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import dbicl
from benchmarks.figures import Ratio, Seconds, at_most, ratio
from benchmarks.harness import DBICL, Bench, Row, command, once, part, side_by_side
from benchmarks.steps import figures, matrices, results
from benchmarks.steps.cases import REAL, SHAPES, Case, Step, cases

Steps = Callable[[Case], Iterator[Step]]
EVERY_KIND = (*SHAPES, *REAL)
# Ties and holes make no difference to a step that sees only the result.
EVERY_SHAPE = ("tall", "wide", "GDS181")


def timings(bench: Bench, *calls: Callable[[], object]) -> list[Seconds]:
    timed = map(once, calls) if bench.quick else side_by_side(*calls, repeats=7, budget=0.25)
    return [each.seconds for each in timed]


def sweep(bench: Bench, kinds: Sequence[str], *groups: Steps) -> Iterator[Row]:
    """One line for each step. Growth is the time per cell on the large input over that on the small one."""
    lines: dict[str, dict[str, object]] = {}
    costs, growths = defaultdict(list), defaultdict(list)
    for kind in bench.pick(kinds, kinds[:1]):
        if (pair := cases(bench, kind)) is None:
            continue
        small, large = pair
        for steps in groups:
            before = {step.name: timings(bench, step.ours)[0] for step in steps(small)}
            for step in steps(large):
                ours, *bare = timings(bench, *filter(None, [step.ours, step.bare]))
                cost = [ratio(ours, each) for each in bare]
                line = lines.setdefault(step.name, {"step": step.name, "bare calls": step.bare_name})
                line[kind] = ", ".join(map(str, [ours, *cost]))
                costs[step.name] += cost
                growth = ours / before[step.name] * small.matrix.size / large.matrix.size
                growths[step.name].append(Ratio(growth))
    for name, line in lines.items():
        line["worst growth"] = at_most(max(growths[name]), 1.5)
        if costs[name]:
            line["worst ratio"] = at_most(max(costs[name]), 1.5)
        yield line


@part(timed=True)
def matrix(bench: Bench) -> Iterator[Row]:
    """Reading, converting, preparing and closing."""
    return sweep(bench, EVERY_KIND, matrices.reading, matrices.simulating, matrices.around_the_search)


@part(timed=True)
def result(bench: Bench) -> Iterator[Row]:
    """Storing, browsing, exporting and analysing a result of 20 biclusters."""
    return sweep(bench, EVERY_SHAPE, results.storing, results.browsing, results.exporting, results.analysing)


@part(timed=True)
def plots(bench: Bench) -> Iterator[Row]:
    """Figures, through to a PNG. The bare calls draw the main artist, tick labels and a colour bar."""
    return sweep(bench, EVERY_SHAPE, figures.plotting)


@part(timed=True)
def searches(bench: Bench) -> Iterator[Row]:
    """One call of each search with its defaults: its time, and how many biclusters or patterns it gives."""
    calls = {
        "`find`": dbicl.find,
        "`bicspam`": dbicl.bicspam,
        "`unibic`": dbicl.unibic,
        "`mine_patterns`, 30 columns": lambda matrix: dbicl.mine_patterns(matrix[:, :30]),
        "the estimator": lambda matrix: dbicl.OrderPreservingBiclustering().fit(matrix).result_,
    }
    # Ranks of one byte and of two have kernels of their own.
    for n_cols in bench.pick([12, 300], []):
        for call in calls.values():
            call(dbicl.simulate((40, n_cols), blocks=[(20, 8)])[0])
    for kind in bench.pick(list(SHAPES), ["tall"]):
        case = cases(bench, kind)[bench.pick(1, 0)]
        timed = {
            name: once(partial(call, case.matrix[:, : bench.pick(None, 8)])) for name, call in calls.items()
        }
        yield {"input": kind} | {name: f"{each.seconds}, {len(each.value):,}" for name, each in timed.items()}


def arguments(case: Case) -> dict[str, list[object]]:
    case.sheet.to_csv(sheet := case.new_path(".csv"))
    n_rows, n_cols = case.matrix.shape
    return {
        "simulate": ["--shape", f"{n_rows}x{n_cols}", "-o", case.new_path(".zarr")],
        "convert": [case.table, "-o", case.new_path(".zarr")],
        "run": [case.store, "-o", case.new_path(".zarr")],
        "show": [case.saved],
        "export": [case.saved, "-o", case.new_path(".tsv")],
        "score": [case.saved, case.saved],
        "enrich": [case.saved, case.gmt],
        "associate": [case.saved, "--samples", sheet],
        "report": [case.saved, "--matrix", case.store, "-o", case.new_path(".html")],
        "demo": [],
    }


@part(timed=True)
def commands(bench: Bench) -> Iterator[Row]:
    """Each command once, imports included: its time and its peak memory."""
    lines: dict[str, dict[str, object]] = defaultdict(dict)
    for kind in bench.pick(EVERY_SHAPE[:2], EVERY_SHAPE[:1]):
        small, large = cases(bench, kind)
        case = bench.pick(large, small)
        for name, words in arguments(case).items():
            if words or name not in lines:
                ran = command([*DBICL, name, *words], cwd=case.folder)
                lines[name][kind] = f"{ran.seconds}, {ran.peak}"
    return ({"command": f"`dbicl {name}`", **line} for name, line in lines.items())

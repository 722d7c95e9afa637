"""Whether claims about modules hold: replication in another cohort, null sample sheets and Cox's model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import dbicl
from benchmarks.figures import Share, at_most, holds
from benchmarks.harness import Absent, Bench, Row, part, quiet


def _cohorts(bench: Bench):
    sheet = bench.data("modules/gse3143_samples.tsv")
    cohort = dbicl.open_matrix(bench.data("modules/gse3143.tsv.gz"), samples=sheet)
    return dbicl.find(bench.data("modules/brca.tsv.gz")), cohort


@part(timed=False)
def replication(bench: Bench) -> Iterator[Row]:
    """BRCA's modules, by `find`, on the 158 tumours of gse3143, which has half of BRCA's genes. A module
    passes at `p_adjusted` ≤ 0.05. Then the same with the names of gse3143's genes shuffled.
    """
    result, cohort = _cohorts(bench)
    seeds, labels = bench.seeds(200, 2), cohort["feature"].values
    with quiet():
        table = result.project(cohort).dropna(subset="p")
        shuffled = (
            cohort.assign_coords(feature=np.random.default_rng(seed).permutation(labels)) for seed in seeds
        )
        false = [(result.project(each)["p_adjusted"] <= 0.05).any() for each in shuffled]
    passed, coherent = table["p_adjusted"] <= 0.05, table["correlation"] >= 0.15
    yield {
        "modules": len(result),
        "with 3 genes there": len(table),
        "pass": int(passed.sum()),
        "correlate at 0.15": int(coherent.sum()),
        "of those, fail": at_most(int((coherent & ~passed).sum()), 0),
        "shuffled runs": len(seeds),
        "share with any pass": at_most(Share(np.mean(false)), Share(0.05)),
    }


def _null_columns(kind: str, rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    if kind == "rare flags":
        return {f"mutation{count}": (rng.permutation(n) < count).astype(int) for count in range(2, 7)}
    if kind == "codes":
        return {"batch": rng.integers(1, 6, n), "stage": rng.choice(4, n, p=[0.6, 0.25, 0.1, 0.05])}
    times, ends = rng.exponential(size=n), rng.exponential(0.5, n)
    return {"time": np.minimum(times, ends), "event": (times < ends).astype(int)}


@part(timed=False)
def null_sheets(bench: Bench) -> Iterator[Row]:
    """The first 100 modules of the ALL leukaemias, against random sample sheets: five flags set in 2 to 6 of
    the 128 patients, two columns of codes, or times that are two thirds censored. The covariates are the
    patients' real lineage and age. A false discovery rate of 0.05 allows 5% of sheets a q ≤ 0.05.
    """
    sheet = bench.data("real/leukemia_all_samples.tsv")
    matrix = dbicl.open_matrix(bench.data("real/leukemia_all.tsv.gz"), samples=sheet)
    result = dbicl.find(matrix)[: bench.pick(100, 5)]
    lineage = [stage[0] for stage in matrix["BT"].values]
    for kind in "rare flags", "codes", "censored times":
        seeds = bench.seeds(100 if kind == "censored times" else 400, 2)
        row: dict[str, object] = {"sheet": kind, "sheets": len(seeds)}
        for heading, covariates in ("share with a q ≤ 0.05", ()), ("with covariates", ("lineage", "age")):
            false = []
            for seed in seeds:
                columns = _null_columns(kind, np.random.default_rng(seed), len(lineage))
                null = pd.DataFrame(columns | {"lineage": lineage}, matrix["sample"].values)
                with quiet():
                    table = dbicl.associate(result, null, annotations=list(columns), covariates=covariates)
                false.append(table["q"].min() <= 0.05)
            row[heading] = at_most(Share(np.mean(false)), Share(0.05))
        yield row


@part(timed=False)
def hazard_ratios(bench: Bench) -> Iterator[Row]:
    """Survival in gse3143 by each of BRCA's modules, against `CoxPHFitter` of lifelines, which this part
    needs. The figures are the largest relative differences.
    """
    try:
        from lifelines import CoxPHFitter
    except ModuleNotFoundError:
        raise Absent("lifelines is absent; pip install lifelines") from None
    result, cohort = _cohorts(bench)
    with quiet():
        table = dbicl.associate(result[: bench.pick(None, 3)], matrix=cohort).set_index("bicluster")
        levels = result.activity(cohort).astype(float)
    outcomes = pd.DataFrame({name: cohort[name].values for name in ("time", "event")}, levels.index)
    errors = []
    for number, line in table.iterrows():
        frame = outcomes.assign(level=levels[number] / levels[number].std())
        fit = CoxPHFitter().fit(
            frame, "time", "event", fit_options={"precision": 1e-12, "r_precision": 1e-15}
        )
        theirs = fit.summary.loc["level", ["exp(coef)", "p"]].tolist()
        errors.append(
            np.abs(
                line[["effect", "p", "p"]].to_numpy(float)
                / [*theirs, fit.log_likelihood_ratio_test().p_value]
                - 1
            )
        )
    hazard, wald, ratio = np.transpose(errors)
    yield {
        "modules": len(table),
        "hazard ratio": f"{hazard.max():.0e}",
        "p": f"{np.minimum(wald, ratio).max():.0e}",
        "p from the likelihood ratio": int((ratio < wald).sum()),
        "equal to 4 digits": holds(max(hazard.max(), np.minimum(wald, ratio).max()) < 1e-4),
    }

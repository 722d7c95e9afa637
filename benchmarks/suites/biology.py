"""Whether the modules of real data are the regulons, pathways and subtypes that biologists know."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import false_discovery_control

import dbicl
from benchmarks.answers import Judge, class_matches, classes_found, lung_programmes, recurrence, twins
from benchmarks.datasets import filled, real_set
from benchmarks.figures import Share, at_least, at_most, holds
from benchmarks.harness import Absent, Bench, Row, part
from benchmarks.modules import Modules, fast_ica, k_means, unpast, wgcna
from benchmarks.peers import run_peer

ALL = "leukemia (ALL)"
TUNED_ON = ("E. coli", "S. aureus", ALL, "BRCA", "LUAD", "yeast stress", "yeast cell cycle", "GDS181")
HELD_OUT = ("gse3143", "UCEC RNA")
REGULONS = {"E. coli": "ecoli_regulons.gmt", "S. aureus": "saureus_regulons.gmt"}
SUBTYPES = {"BRCA": "brca_samples.tsv", "UCEC RNA": "ucec_samples.tsv"}
PATHWAYS = ("hallmark.gmt", "human_go_bp.gmt", "human_reactome.gmt")
TERMS = {
    "yeast stress": "yeast_go_slim_bp.gmt",
    "yeast cell cycle": "yeast_go_slim_bp.gmt",
    "GDS181": "hallmark.gmt",
}
FLOORS = {
    ("E. coli", "regulons"): 0.32,
    ("S. aureus", "regulons"): 0.29,
    (ALL, "sample classes"): 0.86,
    ("BRCA", "sample classes"): 0.5,
    ("LUAD", "programmes, of ten"): 10,
    ("LUAD", "pathways"): 25,
}
STEROID_TARGETS = {"FKBP5": "ENSG00000096060", "PER1": "ENSG00000179094", "KLF15": "ENSG00000163884"}


class Study(NamedTuple):
    matrix: xr.DataArray
    scores: dict[str, Callable[[Modules], float]]
    classes: list[tuple[pd.Series, str]]


def sample_classes(bench: Bench, name: str, matrix: xr.DataArray) -> list[tuple[pd.Series, str]]:
    """Each class as the samples' labels and its own. The first of ALL's is the T lineage."""
    path = bench.data("real/leukemia_all_samples.tsv" if name == ALL else f"modules/{SUBTYPES[name]}")
    sheet = pd.read_csv(path, sep="\t", dtype=str)
    sheet = sheet.set_index(sheet.columns[0]).reindex(matrix["sample"].values)
    if name != ALL:
        return [(sheet["subtype"], each) for each in sheet["subtype"].dropna().unique()]
    fusions = [(sheet["mol.biol"], each) for each in ("BCR/ABL", "ALL1/AF4", "E2A/PBX1")]
    return [(sheet["BT"].str[0], "T"), (sheet["sex"], "M"), *fusions]


def judge_of(bench: Bench, matrix: xr.DataArray, *collections: str) -> Judge:
    return Judge.of(matrix, [bench.data(f"gene-sets/{each}") for each in collections])


def load(bench: Bench, name: str) -> Study:
    matrix = real_set(bench, name)[: bench.pick(None, 600)]
    scores: dict[str, Callable[[Modules], float]] = {}
    classes = sample_classes(bench, name, matrix) if name in (ALL, *SUBTYPES) else []
    if name in REGULONS:
        regulons = Judge.of(matrix, [bench.data(f"modules/{REGULONS[name]}")])
        scores["regulons"] = lambda found: regulons.agreement(found.rows)
    if classes:
        scores["sample classes"] = lambda found: classes_found(found.active, classes)
    if name == "LUAD":
        scores["programmes, of ten"] = lambda found: lung_programmes(found.rows, matrix["feature"].values)
    if name in ("LUAD", "gse3143", "UCEC RNA"):
        pathways = judge_of(bench, matrix, *PATHWAYS)
        scores["pathways"] = lambda found: pathways.matched(found.rows)
    if name in TERMS:
        terms = judge_of(bench, matrix, TERMS[name])
        scores["terms"] = lambda found: terms.terms(found.rows)
    if name in (ALL, "LUAD"):
        scores["twins"] = lambda found: twins(found.activity)
    return Study(matrix, scores, classes)


def labelled(name: str) -> str:
    return f"{name}, held out" if name in HELD_OUT else name


def median_rows(found: Modules) -> int:
    return int(np.median([len(rows) for rows in found.rows] or [0]))


def between_halves(matrix: xr.DataArray, seed: int) -> float:
    samples = np.random.default_rng(seed).permutation(matrix.shape[1])
    halves = (dbicl.find(matrix[:, samples[half::2]], max_biclusters=100, seed=seed) for half in (0, 1))
    return recurrence(*([each.rows for each in result] for result in halves), len(matrix))


@part(timed=False)
def known(bench: Bench) -> Iterator[Row]:
    """`find` with its defaults. The T lineage's place is that of the first module to match it at 0.9."""
    for name in bench.pick(TUNED_ON + HELD_OUT, ("E. coli", ALL, "LUAD", "yeast cell cycle")):
        matrix, scores, classes = load(bench, name)
        result = dbicl.find(matrix, seed=bench.seed)
        found = Modules.of(result)
        figures: dict[str, object] = {}
        for what, score in scores.items():
            floor = score(k_means(matrix, bench.seed)) if what == "terms" else FLOORS.get((name, what))
            figure = score(found) if floor is None else at_least(score(found), floor)
            figures[what] = at_most(figure, 0.1) if what == "twins" else figure
        if name == ALL:
            places = np.flatnonzero(class_matches(found.active, *classes[0]) >= 0.9) + 1
            figures["place of the T lineage"] = at_most(min(places, default=np.inf), 5)
        if name == "LUAD":
            figures["halves"] = at_least(between_halves(matrix, bench.seed), 0.6)
        about = {"data": labelled(name), "modules": len(result), "median genes": median_rows(found)}
        for what, figure in figures.items():
            yield {**about, "score": what, "`find`": figure}
            about = {}


def compared(name: str, study: Study, results: dict[str, Modules | None]) -> Iterator[Row]:
    for what, score in study.scores.items():
        figures = {method: None if found is None else score(found) for method, found in results.items()}
        yield {"data": labelled(name), "score": what, **figures}


@part(timed=False)
def ica_and_k_means(bench: Bench) -> Iterator[Row]:
    """FastICA has up to 100 components, and a module for the genes beyond 4 SDs on each side of one. For
    regulons it sees centred rows and joins the two sides, as iModulons do. k-means has 50 clusters."""
    for name in bench.pick(TUNED_ON + HELD_OUT, ["yeast cell cycle"]):
        study = load(bench, name)
        components = fast_ica(study.matrix, bench.seed, as_imodulons=name in REGULONS)
        yield from compared(
            name, study, {"FastICA": components, "k-means": k_means(study.matrix, bench.seed)}
        )


@part(timed=False)
def small_studies(bench: Bench) -> Iterator[Row]:
    """A few samples drawn at random from each set, and the mean over three draws."""
    for name in bench.pick(("E. coli", "S. aureus", "yeast stress"), ["S. aureus"]):
        matrix, scores, _ = load(bench, name)
        for n_samples in bench.pick((12, 20, 35), [20]):
            results: dict[str, list[Modules]] = {"`find`": [], "FastICA": [], "k-means": []}
            for seed in bench.seeds(3):
                few = matrix[:, np.random.default_rng(seed).choice(matrix.shape[1], n_samples, replace=False)]
                results["`find`"].append(Modules.of(dbicl.find(few)))
                results["FastICA"].append(fast_ica(few, seed, as_imodulons=name in REGULONS))
                results["k-means"].append(k_means(few, seed))
            for what, score in scores.items():
                means = {method: np.mean(list(map(score, found))) for method, found in results.items()}
                yield {"data": name, "samples": n_samples, "score": what, **means}


@part(timed=False)
def wgcna_modules(bench: Bench) -> Iterator[Row]:
    """WGCNA's `blockwiseModules`: signed, at power 12, with `minModuleSize=5` and `deepSplit=4`."""
    for name in bench.pick(("E. coli", "S. aureus", ALL, "BRCA", "yeast stress"), ["S. aureus"]):
        study = load(bench, name)
        yield from compared(name, study, {"WGCNA": wgcna(bench, study.matrix).value})


@part(timed=False)
def unpast_modules(bench: Bench) -> Iterator[Row]:
    """UnPaSt, which is made for patient cohorts, with its defaults and its own samples for each bicluster."""
    for name in bench.pick((ALL, "LUAD"), ["S. aureus"]):
        study = load(bench, name)
        yield from compared(name, study, {"UnPaSt": unpast(bench, study.matrix).value})


@part(timed=False)
def assays(bench: Bench) -> Iterator[Row]:
    """UCEC's RNA, copy number, protein and phosphoprotein in one run. An assay has a module to itself if it
    gives over 90% of its rows."""
    paths = {name: bench.data(f"modules/ucec_{name}.tsv.gz") for name in ("rna", "cna", "protein", "phospho")}
    matrix = dbicl.open_matrix(paths).compute()[:: bench.pick(1, 100)]
    result = dbicl.find(matrix, seed=bench.seed)
    first = result[:20].to_frame()
    own = {name: int((first[f"rows_{name}"] > 0.9 * first["n_rows"]).sum()) for name in paths}
    subtypes = classes_found(Modules.of(result).active, sample_classes(bench, "UCEC RNA", matrix))
    yield {
        "matrix": matrix.shape,
        "modules": len(result),
        **{f"{name}, of the first 20": at_most(count, 10) for name, count in own.items()},
        "mixed": len(first) - sum(own.values()),
        "sample classes": at_least(subtypes, 0.55),
    }


def top_genes(counts: pd.DataFrame, sheet: pd.DataFrame) -> pd.Index:
    try:
        from pydeseq2.dds import DeseqDataSet
        from pydeseq2.ds import DeseqStats
    except ImportError:
        raise Absent("PyDESeq2 is absent; pip install pydeseq2") from None

    expressed = counts[counts.mean(axis=1) >= 10].round().astype(int).T
    fitted = DeseqDataSet(counts=expressed, metadata=sheet, design="~celltype + dex", n_cpus=1, quiet=True)
    fitted.deseq2()
    tested = DeseqStats(fitted, contrast=["dex", "treated", "control"], n_cpus=1, quiet=True)
    tested.summary()
    return tested.results_df["stat"].abs().nlargest(100).index


@part(timed=False)
def pairs(bench: Bench) -> Iterator[Row]:
    """Airway cells of four donors, each treated with dexamethasone and not, from raw counts with
    `batch="celltype"`. The module is the first that is on in just one arm. PyDESeq2 ranks the genes."""
    path = bench.data("modules/airway_samples.csv")
    matrix = dbicl.open_matrix(bench.data("modules/airway.csv.gz"), samples=path)[: bench.pick(None, 400)]
    sheet = pd.read_csv(path, index_col=0).reindex(matrix["sample"].values)
    top = top_genes(matrix.to_pandas(), sheet)
    result = dbicl.find(matrix, batch="celltype", seed=bench.seed)
    arms = np.flatnonzero(class_matches(Modules.of(result).active, sheet["dex"], "treated") == 1)
    genes = set(result[int(arms[0])].features) if len(arms) else set()
    yield {
        "modules": len(result),
        "on in one arm": len(arms),
        "place of the first": at_most(min(arms + 1, default=np.inf), 1),
        "its genes": len(genes),
        "of the top 100": at_least(len(genes & set(top)), 85),
        ", ".join(STEROID_TARGETS): holds(genes >= set(STEROID_TARGETS.values())),
    }


@part(timed=False)
def enriched_share(bench: Bench) -> Iterator[Row]:
    """The UniBic paper's measure: the share of all biclusters with a term at Benjamini–Hochberg 0.05. Every
    method has its defaults."""
    for name in bench.pick(list(TERMS), ["yeast cell cycle"]):
        matrix = real_set(bench, name)[: bench.pick(None, 600)]
        judge = judge_of(bench, matrix, TERMS[name])
        results = {f"`{method}`": getattr(dbicl, method)(matrix) for method in ("find", "bicspam", "unibic")}
        # The C program needs many minutes for the rows of GDS181.
        if len(matrix) < 5000 and "unibic" in bench.peers:
            results["UniBic"] = run_peer(bench, "unibic", filled(matrix), [], cap=bench.pick(300, 5)).found
        for method, result in results.items():
            if result is None:
                yield {"data": name, "method": method, "biclusters": None}
                continue
            rows = [each.rows for each in result]
            enriched = sum(false_discovery_control(each).min() < 0.05 for each in judge.p_values(rows))
            yield {
                "data": name,
                "method": method,
                "biclusters": len(result),
                "enriched": Share(enriched / max(len(result), 1)),
                "terms": judge.terms(rows),
            }

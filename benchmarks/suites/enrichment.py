"""Enrichment against a loop over SciPy's hypergeometric distribution."""

import numpy as np
from scipy.stats import hypergeom

import dbicl
from benchmarks.figures import Seconds, at_least, holds, ratio
from benchmarks.harness import once, part, quiet, warm


def _loop(biclusters, sets, population):
    return [
        hypergeom.sf(len(genes & members) - 1, population, len(members), len(genes))
        for genes in biclusters
        for members in sets.values()
    ]


@part(timed=True)
def speed(bench):
    """`dbicl.enrich` on 20,000 genes, with id matching and both corrections, against a loop over
    `scipy.stats.hypergeom.sf`. Biclusters have 20 to 1,000 genes and sets 10 to 500. The loop is timed on
    every tenth bicluster, and that time is multiplied by ten.
    """
    n_genes, (n_biclusters, n_sets) = 20_000, bench.pick((100, 6000), (20, 500))
    rng = np.random.default_rng(bench.seed)
    _, result = dbicl.simulate(
        (n_genes, 20), n_biclusters=n_biclusters, rows=(20, 1000), cols=5, overlap="random", seed=bench.seed
    )
    genes = result.axes["feature"].values
    sizes = np.exp(rng.uniform(np.log(10), np.log(500), n_sets)).astype(int)
    sets = {f"set{place}": set(rng.choice(genes, size, replace=False)) for place, size in enumerate(sizes)}
    sets |= {f"set{each.id}": set(each.features[:200]) for each in result}

    with quiet():
        ours = warm(lambda: dbicl.enrich(result, sets))
        every = dbicl.enrich(result[::10], sets, alpha=1).set_index(["bicluster", "term"])["p"]
    loop = once(lambda: _loop([set(each.features) for each in result[::10]], sets, n_genes))
    p = every.loc[[(each, name) for each in result.ids[::10] for name in sets]]
    yield {
        "biclusters × sets": (n_biclusters, n_sets),
        "dbicl": ours.seconds,
        "SciPy loop": Seconds(10 * loop.seconds),
        "ratio": at_least(ratio(10 * loop.seconds, ours.seconds), 20),
        "p-values equal to 9 digits": holds(np.allclose(p, loop.value, rtol=1e-9, atol=1e-300)),
    }

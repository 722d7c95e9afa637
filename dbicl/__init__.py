"""Order-preserving biclustering for expression and multi-omics matrices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from dbicl import plot as plot
    from dbicl.analysis import scores as scores
    from dbicl.analysis.simulation import simulate as simulate
    from dbicl.api.associate import associate as associate
    from dbicl.api.bicspam import bicspam as bicspam
    from dbicl.api.convert import convert as convert
    from dbicl.api.enrich import enrich as enrich
    from dbicl.api.estimator import OrderPreservingBiclustering as OrderPreservingBiclustering
    from dbicl.api.find import find as find
    from dbicl.api.mine_patterns import mine_patterns as mine_patterns
    from dbicl.api.report import report as report
    from dbicl.api.unibic import unibic as unibic
    from dbicl.engine.clusters import local_cluster as local_cluster
    from dbicl.engine.clusters import slurm_cluster as slurm_cluster
    from dbicl.engine.threads import Threads as Threads
    from dbicl.io.gene_sets import read_gene_sets as read_gene_sets
    from dbicl.io.matrix import open_matrix as open_matrix
    from dbicl.io.result_store import open_result as open_result
    from dbicl.model.errors import InputError as InputError
    from dbicl.result.bicluster import Bicluster as Bicluster
    from dbicl.result.biclusters import Biclusters as Biclusters

# Names load on first use, so that the command line starts without numba, dask or xarray.
_MODULES = {"plot": "dbicl.plot", "scores": "dbicl.analysis.scores"}
_HOMES = {
    "Bicluster": "result.bicluster",
    "Biclusters": "result.biclusters",
    "InputError": "model.errors",
    "OrderPreservingBiclustering": "api.estimator",
    "Threads": "engine.threads",
    "associate": "api.associate",
    "bicspam": "api.bicspam",
    "convert": "api.convert",
    "enrich": "api.enrich",
    "find": "api.find",
    "local_cluster": "engine.clusters",
    "mine_patterns": "api.mine_patterns",
    "open_matrix": "io.matrix",
    "open_result": "io.result_store",
    "read_gene_sets": "io.gene_sets",
    "report": "api.report",
    "simulate": "analysis.simulation",
    "slurm_cluster": "engine.clusters",
    "unibic": "api.unibic",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(_MODULES[name])
    if name in _HOMES:
        return getattr(import_module(f"dbicl.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'dbicl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, "__version__"])

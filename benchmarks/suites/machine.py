"""Where the figures were measured."""

import os
import platform
from collections.abc import Iterator
from importlib.metadata import version

import psutil
from llvmlite.binding import get_host_cpu_name

from benchmarks.figures import Bytes
from benchmarks.harness import Bench, Row, part

LIBRARIES = ("dbicl", "numpy", "numba", "pandas", "xarray", "zarr", "dask")


@part(timed=True)
def description(bench: Bench) -> Iterator[Row]:
    """The machine of the timed figures."""
    yield {
        "processor": f"{platform.machine()}, {get_host_cpu_name()}",
        "cores": os.cpu_count(),
        "memory": Bytes(psutil.virtual_memory().total),
        "software": f"{platform.system()}, Python {platform.python_version()}, "
        + ", ".join(f"{library} {version(library)}" for library in LIBRARIES),
    }

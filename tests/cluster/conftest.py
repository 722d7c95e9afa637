import os
import shutil
import sys
from pathlib import Path

import pytest

import dbicl
from benchmarks.faults import contents
from tests.cluster.sandbox import Sandbox


@pytest.fixture(scope="session")
def require():
    """Skips where a service is not installed, except in CI, where that is a fault."""

    def require(*programs, root=True):
        missing = [program for program in programs if not shutil.which(program, path=search_path())]
        if root and os.geteuid() != 0:
            missing.append("root")
        if missing:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")

    return require


def search_path():
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


@pytest.fixture(scope="module")
def sandbox(require, tmp_path_factory):
    require("unshare", "nsenter", "ip")
    with Sandbox(tmp_path_factory.mktemp("sandbox"), search_path()) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A stored matrix, and a check that a stored result is the one that threads give."""
    path = tmp_path_factory.mktemp("planted") / "matrix.zarr"
    dbicl.convert(dbicl.simulate((1200, 40), n_biclusters=2, rows=100, cols=10)[0], path)

    # Compiles the kernels, on which no job should spend its time limit.
    dbicl.find(path, client=dbicl.Threads(), partition_rows=300)

    def check(result, data=path, **options):
        expected = dbicl.find(data, client=dbicl.Threads(), **options)
        assert len(expected) == 2
        assert contents(result) == contents(expected)

    return path, check

from contextlib import contextmanager

import pytest

from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads


@contextmanager
def _cluster_in_process(**options):
    """Quick to start, yet graphs and results are pickled as on a real cluster."""
    import distributed

    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(processes=False, threads_per_worker=1, **loopback, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def cluster_in_process():
    return _cluster_in_process


@pytest.fixture(scope="module")
def client():
    with _cluster_in_process(n_workers=2) as client:
        yield client


@pytest.fixture(params=["one thread", "three threads", "little memory", "cluster"])
def engine(request):
    threads = {"one thread": Threads(1), "three threads": Threads(3), "little memory": Threads(2, "1MiB")}
    with Engine(threads.get(request.param) or request.getfixturevalue("client")) as engine:
        yield engine

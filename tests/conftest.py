import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Derandomised, so that a failure repeats; no deadline, since a first example may compile a kernel.
settings.register_profile(
    "dbicl", deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("dbicl")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which the project may not redistribute."""
    folder = Path(os.environ.get("DBICL_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set DBICL_DATA to their folder")
    return folder

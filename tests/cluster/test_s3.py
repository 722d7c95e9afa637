"""Reads and writes an S3 server on loopback, from worker processes."""

import pytest

import dbicl

pytestmark = pytest.mark.cluster

KEY, SECRET = "dummy-key-id", "dummy-secret-key"
SERVER = ["moto_server", "--host", "127.0.0.1", "--port", 5000]
ENDPOINT = "http://127.0.0.1:5000"


@pytest.fixture(scope="module")
def s3(sandbox, require):
    require("moto_server")
    sandbox.environment = {name: value for name, value in sandbox.environment.items() if "AWS_" not in name}
    sandbox.environment |= {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "AWS_ENDPOINT_URL": ENDPOINT,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }
    sandbox.start("moto", *SERVER)
    new_bucket = "import s3fs; s3fs.S3FileSystem().mkdir('bucket')"
    sandbox.until(lambda: sandbox.run("python", "-c", new_bucket, check=False).returncode == 0)
    return sandbox


def check_no_credentials(ran, *folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    for content in (ran.stdout.encode(), ran.stderr.encode(), *(path.read_bytes() for path in files)):
        assert KEY.encode() not in content
        assert SECRET.encode() not in content


@pytest.fixture(scope="module")
def stored(s3, planted):
    s3.run("dbicl", "convert", planted[0], "-o", "s3://bucket/matrix.zarr")
    return "s3://bucket/matrix.zarr"


def test_workers_read_from_s3_and_the_result_goes_back(s3, stored, planted):
    options = ["--workers", 2, "--partition-rows", 300, "--checkpoint", "kept"]
    ran = s3.run("dbicl", "run", stored, "-o", "s3://bucket/result.zarr", *options)
    s3.run("python", "-c", "import s3fs; s3fs.S3FileSystem().get('bucket/result.zarr', 'copy.zarr', True)")
    planted[1](dbicl.open_result(s3.folder / "copy.zarr"), partition_rows=300)
    check_no_credentials(ran, s3.folder / "copy.zarr", s3.folder / "kept")


def test_credentials_given_as_options_reach_workers_and_nothing_else(s3, stored, planted):
    script = f"""
import dbicl
options = {{"key": "{KEY}", "secret": "{SECRET}", "endpoint_url": "{ENDPOINT}"}}
with dbicl.local_cluster(1):
    result = dbicl.find(dbicl.open_matrix("{stored}", storage_options=options), checkpoint="kept-too")
print(result, result.attrs)
result.save("given.zarr")
"""
    unset = ["env", "-u", "AWS_ACCESS_KEY_ID", "-u", "AWS_SECRET_ACCESS_KEY"]
    ran = s3.run(*unset, "python", "-c", script)
    planted[1](dbicl.open_result(s3.folder / "given.zarr"))
    check_no_credentials(ran, s3.folder / "given.zarr", s3.folder / "kept-too")


def test_one_process_replaces_a_store_that_it_wrote(s3):
    script = """
import numpy, dbicl
for n_rows in (30, 20):
    dbicl.convert(numpy.ones((n_rows, 4)), "s3://bucket/twice.zarr", overwrite=True)
    print(dbicl.open_matrix("s3://bucket/twice.zarr").values.sum())
"""
    assert s3.run("python", "-c", script).stdout == "120.0\n80.0\n"


def test_replacing_a_name_with_brackets_leaves_its_neighbour(s3):
    script = """
import dbicl
for number, name in enumerate(["run1", "run[1]", "run[1]"]):
    dbicl.convert([[number, 0.5]], f"s3://bucket/{name}.zarr", overwrite=True)
print(*(dbicl.open_matrix(f"s3://bucket/{name}.zarr").values[0, 0] for name in ("run1", "run[1]")))
"""
    assert s3.run("python", "-c", script).stdout.split() == ["0.0", "2.0"]

import base64
import traceback
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import dbicl
from dbicl.io.location import Location, redact

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (f"https://me:{SECRET}@host/a.tsv", "https://host/a.tsv"),
        (f"https://{SECRET}@host:8080/a.tsv", "https://host:8080/a.tsv"),
        (f"ftp://me:a/b?c#d@{SECRET}@host/a.tsv", "ftp://host/a.tsv"),
        (f"ftp://me@site.org:a/{SECRET}@host/a.tsv", "ftp://host/a.tsv"),
        (f"https://host/a.tsv?X-Amz-Signature={SECRET}&next=https://x/y", "https://host/a.tsv"),
        (f"https://host:8080/a.tsv?user=a@b&sig={SECRET}", "https://host:8080/a.tsv"),
        (f"zip://a.tsv::https://me:{SECRET}@host/a.zip#{SECRET}", "zip://a.tsv::https://host/a.zip"),
        (f"https://[::1]:80/a.tsv?sig=a::{SECRET}", "https://[::1]:80/a.tsv"),
        ("s3://bucket/runs@2024/a.zarr", "s3://bucket/runs@2024/a.zarr"),
        ("data/what?.tsv", "data/what?.tsv"),
    ],
)
def test_redact(url, shown):
    assert redact(url) == str(Location.of(url)) == shown
    assert redact(f"read {url} twice") == f"read {shown} twice"


class Guarded(MemoryFileSystem):
    """Takes credentials in the URL and as options, and quotes them in its errors, as real ones do."""

    protocol = "guarded"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.rpartition("@")[2].removeprefix("guarded://").partition("?")[0])

    def _open(self, path, *args, **kwargs):
        if "denied" in path:
            raise RuntimeError(f"403 for {self.storage_options} at {path}?sig={SECRET}-url")
        return super()._open(path, *args, **kwargs)


fsspec.register_implementation("guarded", Guarded, clobber=True)
OPTIONS = {"storage_options": {"client": {"key": f"{SECRET}-option"}}}


def url_of(name):
    return f"guarded://me:{SECRET}-user@bucket/{name}?sig={SECRET}-url"


def test_credentials_reach_no_store_and_no_log(result, tmp_path, caplog):
    Guarded().pipe_file("/bucket/a.csv", b"id,Length,a,b\nx,9,1.5,2\n")
    Guarded().pipe_file("/bucket/s.csv", b"id,group\na,x\n")
    matrix = dbicl.open_matrix(url_of("a.csv"), samples=url_of("s.csv"), na_values="?", **OPTIONS)
    assert matrix.attrs["source"] == "guarded://bucket/a.csv"
    dbicl.convert([url_of("a.csv")], tmp_path / "m.zarr", samples=url_of("s.csv"), **OPTIONS)
    careless = replace(result, attrs={**matrix.attrs, "other": [url_of("a.csv")], "options": OPTIONS})
    careless.save(tmp_path / "r.zarr")
    careless.export(tmp_path / "r.json")
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*.json"))
    assert b"guarded://bucket/a.csv" in written
    assert "guarded://bucket/a.csv" in caplog.text
    assert SECRET not in written.decode() + caplog.text + repr(matrix)


@pytest.mark.parametrize("name", ["denied.csv", "absent.csv", "absent.zarr", "denied.h5ad"])
@pytest.mark.parametrize("action", [dbicl.open_matrix, dbicl.open_result])
def test_credentials_reach_no_error(action, name):
    url = url_of(name)
    with pytest.raises(dbicl.InputError, match=f"guarded://bucket/{name}") as caught:
        action(url, **OPTIONS)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_store_on_a_web_server_gets_its_credentials_with_every_request(result, tmp_path):
    pytest.importorskip("aiohttp")

    class Checking(SimpleHTTPRequestHandler):
        def send_head(self):
            login = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
            if self.path.endswith(f"?sig={SECRET}") and self.headers["Authorization"] == login:
                return super().send_head()
            return self.send_error(403)

    dbicl.convert([[1, 2], [3, 4]], tmp_path / "m.zarr")
    result.save(tmp_path / "r.zarr")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Checking, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://me:{SECRET}@127.0.0.1:{server.server_port}/{{}}?sig={SECRET}"
        try:
            assert dbicl.open_matrix(url.format("m.zarr")).values.tolist() == [[1, 2], [3, 4]]
            assert len(dbicl.open_result(url.format("r.zarr"))) == 2
            with pytest.raises(dbicl.InputError, match="403") as caught:
                dbicl.open_matrix(url.format("m.zarr") + "-expired")
        finally:
            server.shutdown()
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_local_name_is_never_a_pattern(tmp_path):
    (tmp_path / "a[1]*?.csv").write_text("id,a,b\nx,1.5,2\n")
    dbicl.convert(tmp_path / "a[1]*?.csv", tmp_path / "m[1].zarr")
    assert dbicl.open_matrix(f"file://{tmp_path}/m[1].zarr").values.tolist() == [[1.5, 2]]


def test_a_failed_write_removes_nothing_else(tmp_path):
    (tmp_path / "bad.csv").write_text("id,a,b\nx,1.5,2\ny,1,oops\nz,1,2\n")
    with pytest.raises(dbicl.InputError, match="oops"):
        dbicl.convert(tmp_path / "bad.csv", tmp_path / "m[1]*.zarr")
    assert [each.name for each in tmp_path.iterdir()] == ["bad.csv"]


def test_s3_without_its_extra_names_the_extra(monkeypatch):
    def absent(*args, **kwargs):
        raise ImportError("Install s3fs to access S3")

    monkeypatch.setattr(fsspec, "url_to_fs", absent)
    with pytest.raises(dbicl.InputError, match=r"dbicl\[s3\]"):
        dbicl.open_matrix("s3://bucket/counts.tsv")

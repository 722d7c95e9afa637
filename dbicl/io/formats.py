"""Which format a file or a folder is in."""

import re

from dbicl.io.location import Location
from dbicl.io.reading import some_of
from dbicl.model.errors import InputError

MATRIX_MARKET_NAME = re.compile(r"(?P<prefix>.*?)(matrix)?\.mtx(\.\w+)?", re.IGNORECASE)
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|lzma|zst|lz4|zip)$", re.IGNORECASE)
_SUFFIXES = {
    **dict.fromkeys(("h5ad", "h5mu", "gctx", "loom", "h5", "hdf5"), "hdf5"),
    **dict.fromkeys(("nc", "nc4", "cdf"), "netcdf"),
    **dict.fromkeys(("xlsx", "xlsm"), "xlsx"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "arff": "arff",
    "mtx": "mtx",
    "zarr": "zarr",
}
_SIGNATURES = {b"\x89HDF": "hdf5", b"PAR1": "parquet", b"CDF\x01": "netcdf", b"CDF\x02": "netcdf"}
_AS_TSV = "Save the matrix as TSV or xlsx."
# What dbicl does not read: its endings, how it begins, and what to do.
_UNREAD = {
    "R data": ("rds rda rdata qs h5seurat", (b"RDX2", b"RDX3"), _AS_TSV),
    "an Excel 97 workbook": ("", (b"\xd0\xcf\x11\xe0",), _AS_TSV),
    "a kind of workbook": ("ods xlsb numbers", (), _AS_TSV),
    "an archive": ("tar tgz 7z rar qza", (), "Unpack it and name the matrix."),
    "a BIOM table": ("biom", (b'{"id":',), "Convert it with: biom convert --to-tsv"),
    "a SomaScan file": ("adat", (b"^HEADER",), "Read it with SomaDataIO, and save the matrix as TSV."),
    "JSON": ("json", (b'{"', b"{\n", b"[{"), _AS_TSV),
    "a web page or XML": (
        "html htm xml",
        (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"),
        "Download the table itself.",
    ),
    "a document or a picture": ("pdf docx png svg jpg jpeg", (b"%PDF",), _AS_TSV),
    "a Python file": (
        "npy npz pkl pickle feather",
        (b"\x93NUMPY", b"ARROW1"),
        "Load it and pass the object.",
    ),
    "another program's data": ("mat sav dta sas7bdat", (b"MATLAB 5",), _AS_TSV),
    "an instrument's output": (
        "cel idat fastq fq bam vcf mzml mzxml fcs",
        (),
        "Give the table that was made from it.",
    ),
    "a Git LFS pointer": ("", (b"version https://git-lfs",), "Fetch the file with: git lfs pull"),
}
_FILE_SUFFIXES = {
    *(_SUFFIXES.keys() - {"zarr"}),
    *(suffix for suffixes, _, _ in _UNREAD.values() for suffix in suffixes.split()),
    *("tsv", "csv", "txt", "tab", "xls", "gct", "pcl", "soft", "gmt", "blocks"),
}
ZARR_ROOTS = ("zarr.json", ".zgroup", ".zarray")


def stem_of(location: Location) -> str:
    """The name without its endings: "mrna" for data/mrna.tsv.gz."""
    name = _COMPRESSED.sub("", location.name)
    return re.sub(r"(\.soft)?\.[A-Za-z]\w{1,6}$", "", name) or name


def file_ending(location: Location) -> str:
    """The ending, such as ".tsv.gz", where the name promises a single file. Otherwise ""."""
    name = _COMPRESSED.sub("", location.name)
    stem, dot, suffix = name.rpartition(".")
    return location.name[len(stem) if dot and suffix.lower() in _FILE_SUFFIXES else len(name) :]


def find_format(location: Location, given: str | None = None) -> tuple[str, Location]:
    """The format, and the file to read, which for a 10x folder lies inside it."""
    name = _COMPRESSED.sub("", location.name)
    suffix = name.rpartition(".")[2].lower()
    kind = given or _SUFFIXES.get(suffix)
    with location.explained():
        system, path = location.resolve()
        if kind == "zarr" and (location.is_web or name != location.name):
            return kind, location
        if not location.is_web and system.isdir(path):
            return _find_in_folder(location)
        if location.is_local and not system.isfile(path) and system.exists(path):
            raise InputError(f"{location} is not a regular file. Save it as one first.")
        with location.open() as stream:
            start = stream.read(32)
    for name_of_format, (suffixes, starts, _) in _UNREAD.items():
        if not given and (start.startswith(starts) or suffix in suffixes.split()):
            raise unread(location, name_of_format)
    if kind not in (None, "table", "arff", "mtx") and name != location.name:
        raise InputError(f"{location}: this format cannot be read while compressed. Unpack it first.")
    return kind or _SIGNATURES.get(start[:4], "table"), location


def unread(location: Location, name: str) -> InputError:
    return InputError(f"{location} is {name}, which dbicl does not read. {_UNREAD[name][2]}")


def _find_in_folder(location: Location) -> tuple[str, Location]:
    names = location.listing()
    if any(name in names for name in ZARR_ROOTS):
        return "zarr", location
    matrices = [name for name in names if MATRIX_MARKET_NAME.fullmatch(name) and not name.startswith("._")]
    if len({_COMPRESSED.sub("", name) for name in matrices}) == 1:
        return "mtx", location / matrices[0]
    if matrices:
        raise InputError(f"{location} holds the matrices {some_of(matrices)}. Name one of them.")
    raise InputError(f"{location} is a folder, but neither a Zarr store nor a 10x matrix. Name a file in it.")

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dbicl

NOTICE = "dbicl: compiling kernels for this machine, normally only once.\n"
CALLEE = "from dbicl.kernels.jit import helper\n@helper\ndef offset():\n    return {}\n"
CALLER = """
import numpy as np, numba
raise_signal = numba.types.ExternalFunction("raise", numba.int32(numba.int32))
from dbicl.kernels.callee import offset
from dbicl.kernels.jit import kernel
@kernel
def shifted(number):
    return unchanged(number) + offset()
@kernel
def unchanged(number):
    return number
@kernel
def cell(place):
    return np.ones(4)[:2][place]
@kernel
def interrupted(number):
    raise_signal(number)
    return np.ones(1), np.ones(2)
"""
NO_LOCKS = "import fcntl; fcntl.flock = fcntl.lockf = None"
FULL = """
import resource, sys
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""
OTHER_NUMBA_CODE = """
@numba.experimental.jitclass([("size", numba.int64)])
class Box:
    def __init__(self):
        self.size = 3
print(Box().size)
"""
CTRL_C = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in 2, 0, 2:
    try:
        interrupted(number)
    except BaseException as error:
        print(type(error).__name__)
"""


@pytest.fixture
def start(tmp_path):
    """Starts a process that calls a kernel in a small copy of the package."""
    kernels = tmp_path / "dbicl" / "kernels"
    kernels.mkdir(parents=True)
    shutil.copy(Path(dbicl.__file__).parent / "kernels" / "jit.py", kernels)
    (kernels.parent / "__init__.py").touch()
    (kernels / "caller.py").write_text(CALLER)
    (kernels / "callee.py").write_text(CALLEE.format(1))

    def start(cache="cache", first="", then=""):
        command = [
            sys.executable,
            "-c",
            f"{first}\nfrom dbicl.kernels.caller import *\nprint(shifted(10))\n{then}",
        ]
        environment = {**os.environ, "DBICL_CACHE_DIR": str(tmp_path / cache), "NUMBA_DISABLE_JIT": "0"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes)

    return start


def test_a_kernel_compiles_once_without_file_locks_and_again_when_its_callee_changes(start, tmp_path):
    together = [start(first=NO_LOCKS), start(first=NO_LOCKS)]
    assert [process.communicate()[0] for process in together] == ["11\n"] * 2
    assert start(first=NO_LOCKS, then=OTHER_NUMBA_CODE).communicate() == ("11\n3\n", "")
    (tmp_path / "dbicl" / "kernels" / "callee.py").write_text(CALLEE.format(20))
    assert start(then=CTRL_C).communicate() == ("30\n" + "KeyboardInterrupt\n" * 2, NOTICE)


@pytest.mark.slow
def test_bounds_are_checked_on_request_though_the_cache_is_warm(start):
    checked = "import os; os.environ['NUMBA_BOUNDSCHECK'] = '{}'"
    assert start(first=checked.format(0), then="print(cell(3))").communicate()[0] == "11\n1.0\n"
    assert "IndexError" in start(first=checked.format(1), then="cell(3)").communicate()[1]


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "size"), [("*.nbc", 0), ("*.nbc", 900), ("*.nbi", 100)])
def test_a_cut_file_in_the_cache_is_replaced(start, tmp_path, pattern, size):
    start().communicate()
    (path,) = (tmp_path / "cache").rglob(pattern)
    os.truncate(path, size)
    assert start().communicate() == ("11\n", NOTICE)
    assert start().communicate() == ("11\n", "")


@pytest.mark.parametrize(
    ("cache", "first", "cause"),
    [
        ("a-file/cache", "", "Not a directory"),
        pytest.param("cache", FULL, "too large", marks=pytest.mark.slow),
    ],
    ids=["no folder", "no room"],
)
def test_kernels_run_where_no_cache_can_be_written_and_say_so(start, tmp_path, cache, first, cause):
    (tmp_path / "a-file").touch()
    printed, said = start(cache, first).communicate()
    assert printed == "11\n"
    assert f"{cause}), so each run compiles them" in said.splitlines()[-1]

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dbicl

NOTICE = "dbicl: compiling kernels for this machine; later runs reuse them.\n"
CALLEE = "from dbicl.kernels.jit import helper\n@helper\ndef offset():\n    return {}\n"
CALLER = """
from dbicl.kernels.callee import offset
from dbicl.kernels.jit import kernel
@kernel
def shifted(number):
    return number + offset()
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

    def start(cache="cache", then=""):
        command = [
            sys.executable,
            "-c",
            f"from dbicl.kernels.caller import shifted; print(shifted(10)); {then}",
        ]
        environment = {**os.environ, "DBICL_CACHE_DIR": str(tmp_path / cache), "NUMBA_DISABLE_JIT": "0"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes)

    return start


def test_a_kernel_compiles_once_a_machine_and_again_when_its_callee_changes(start, tmp_path):
    together = [start(), start()]
    assert sorted(process.communicate() for process in together) == [("11\n", ""), ("11\n", NOTICE)]
    assert start(then="import sys; print('numba.np.linalg' in sys.modules)").communicate()[0] == "11\nFalse\n"
    (tmp_path / "dbicl" / "kernels" / "callee.py").write_text(CALLEE.format(20))
    assert start().communicate() == ("30\n", NOTICE)


def test_kernels_run_where_no_cache_can_be_written(start, tmp_path):
    (tmp_path / "a-file").touch()
    assert start(cache="a-file/cache").communicate() == ("11\n", NOTICE)

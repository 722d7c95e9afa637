"""The one place that sets JIT options, and that decides where compiled kernels are kept."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later processes."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)  # noqa: TID251
    folder = _cache_folder(function.__module__.rpartition(".")[2])
    if folder and not numba.config.DISABLE_JIT:
        _keep_in(folder, compiled)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """A function that only kernels call. It compiles faster, having no entry from Python."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.extending.register_jitable(**options)(function))


def _keep_in(folder: Path, dispatcher: Any) -> None:
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_folder
    compile_or_load = dispatcher.compile

    # numba's cache writers take no lock, and the workers of a node all start at once.
    def compile_alone(signature: Any) -> Any:
        with global_compiler_lock, FileLock(folder / "lock", is_singleton=True):
            return compile_or_load(signature)

    dispatcher.compile = compile_alone
    if hasattr(kept := getattr(dispatcher, "_cache", None), "_load_overload"):
        _load_without_compiler(kept)


def _load_without_compiler(kept: Any) -> None:
    """numba imports its whole compiler before it looks in the cache, which takes longer than a small search.

    Code on plain arrays needs only the runtime, and a kernel that must compile imports the rest by itself.
    """

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return kept._load_overload(signature, context)

    kept.load_overload = load


@cache
def _source_digest(module: str) -> str:
    """Covers imported kernel modules too: numba would keep a stale callee from another file."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from dbicl\.kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()[:16]


@cache
def _cache_folder(module: str) -> Path | None:
    """None where nothing is writable: kernels then compile once a process."""
    root = Path(os.environ.get("DBICL_CACHE_DIR") or user_cache_path("dbicl"))
    folder = root / f"{module}-{_source_digest(module)}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("dbicl."):
            self.said = True
            print("dbicl: compiling kernels for this machine; later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing to say: the run goes on."""


event.register("numba:compile", _CompileNotice())

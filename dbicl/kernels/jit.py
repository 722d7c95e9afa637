"""The one place that sets JIT options, and that decides where compiled kernels are kept."""

import gc
import hashlib
import inspect
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import numpy as np
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_compiling = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later processes.

    The result is a plain function, so it reaches a worker by name.
    """
    if numba.config.DISABLE_JIT:
        return function
    by_types: dict[Hashable, Any] = {}

    def first_call(types: Hashable, arguments: tuple[Any, ...]) -> Any:
        with _compiling, _without_collection():
            dispatcher = _compiled(function, tuple(map(numba.typeof, arguments)))
        result = dispatcher(*arguments)
        by_types[types] = dispatcher
        return result

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if named:
            arguments = inspect.signature(function).bind(*arguments, **named).args
        types = _type_of(arguments)
        if types not in by_types:
            # Signals reach only the main thread. In compiling, or in a first call, numba would lose them.
            with ThreadPoolExecutor(1) as aside:
                return aside.submit(first_call, types, arguments).result()
        try:
            return by_types[types](*arguments)
        except SystemError as error:
            # Ctrl-C is raised while numba builds the result, and comes out wrapped, once for each array.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    numba.extending.overload(call, jit_options=_OPTIONS, strict=False)(lambda *arguments: function)
    return cast(Function, call)


def helper(function: Function) -> Function:
    """A function that only kernels call. It compiles faster, having no entry from Python."""
    return cast(Function, numba.extending.register_jitable(no_cpython_wrapper=True, **_OPTIONS)(function))


def define(function: Callable[..., Any], typer: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Let kernels call a plain function: ``typer`` gives its result's type, and ``emit`` its instructions."""
    numba.extending.type_callable(function)(lambda context: typer)
    numba.extending.lower_builtin(function, numba.types.VarArg(numba.types.Any))(emit)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes millions of objects that live on, and searching them for cycles is a seventh of it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _type_of(value: Any) -> Any:
    """Tells apart what ``numba.typeof`` does, at a small part of its cost."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_type_of, value)) if isinstance(value, tuple) else type(value)


@cache
def _compiled(function: Any, signature: tuple[Any, ...]) -> Any:
    """A folder holds one signature for one processor, so all its writers write the same, and need no lock."""
    root = Path(os.environ.get("DBICL_CACHE_DIR") or user_cache_path("dbicl"))
    module = function.__module__.rpartition(".")[2]
    variant = hashlib.sha256(f"{signature} {_target()}".encode()).hexdigest()[:16]
    folder = root / f"{module}-{_source_digest(module)}" / f"{function.__name__}-{variant}"
    jit = numba.njit(nogil=True, **_OPTIONS)  # noqa: TID251
    dispatcher = jit(function)
    try:
        _keep_in(folder, dispatcher)
        if any(Path(dispatcher.stats.cache_path).glob("*.nbc")):
            # A damaged file can raise anything. A fault of the kernel's own is raised again below.
            with suppress(Exception):
                dispatcher.compile(signature)
                return dispatcher
            # Only then, since another worker may be about to write to an empty folder.
            shutil.rmtree(dispatcher.stats.cache_path, ignore_errors=True)
        _say_once("compiling kernels for this machine, normally only once.")
        dispatcher.compile(signature)
    except OSError as error:
        _say_once(
            f"cannot keep compiled kernels in {root} ({error.strerror}), so each run compiles them. "
            "Set DBICL_CACHE_DIR to another folder."
        )
        if not dispatcher.signatures:
            dispatcher = jit(function)
            dispatcher.compile(signature)
    return dispatcher


def _keep_in(folder: Path, dispatcher: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Where it cannot write, numba would turn to a folder that goes stale.
    tempfile.TemporaryFile(dir=folder).close()
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_folder


@cache
def _target() -> str:
    """All else that shapes machine code. The hosts of a cluster may share a home folder."""
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), numba.config.CPU_NAME
    return repr((processor, sys.version_info[:2], numba.__version__, numba.config.BOUNDSCHECK))


@cache
def _source_digest(module: str) -> str:
    """Covers imported kernel modules too: numba would keep a stale callee from another file."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from dbicl\.kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()[:16]


@cache
def _say_once(message: str) -> None:
    print(f"dbicl: {message}", file=sys.stderr)

"""What happens before a search: is there room for it, and is the checkpoint its own?"""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import xarray as xr

from dbicl import __version__
from dbicl.engine.capacity import Launch
from dbicl.engine.partitions import borders, read
from dbicl.engine.plan import plan_run
from dbicl.engine.runner import Engine
from dbicl.engine.threads import ThreadRunner
from dbicl.model.arrays import Array


def admit(
    engine: Engine, matrix: xr.DataArray, method: str, partition_rows: int | None, *options: Any
) -> dict[str, Any]:
    """Refuse a run that cannot fit, or that the checkpoint is not of. Gives what :func:`resume` takes.

    Each of ``options`` is a dataclass or a mapping. Together they hold all else that shapes the result.
    """
    run = {"version": __version__, "method": method, "partition_rows": _plain(partition_rows)}
    if engine.checkpoint:
        for group in options:
            run |= _plain(group) or {}
        engine.checkpoint.check(run)
    if isinstance(engine.target, Launch):
        plan_run(matrix, method, partition_rows, engine.target).check()
    plan = plan_run(matrix, method, partition_rows, engine)
    plan.check()
    engine.kept = matrix.data if plan.keeps_values else None
    if not isinstance(engine.runner, ThreadRunner):
        engine.runner.workers.check_version()
    return run


def resume(engine: Engine, matrix: xr.DataArray, partition_rows: int | None, run: dict[str, Any]) -> None:
    """Tie the checkpoint to this matrix and this run."""
    if engine.checkpoint and engine.checkpoint.bind(
        run | {"data": fingerprint(engine, matrix, partition_rows)}
    ):
        engine.progress.say(f"resuming from {engine.checkpoint.folder}")


def fingerprint(engine: Engine, matrix: xr.DataArray, partition_rows: int | None) -> str:
    """A digest of every value, label and annotation. The path, the format and the chunks play no part."""
    n_rows, n_cols = matrix.shape
    digests = read(matrix, borders(n_rows, n_cols, partition_rows), engine, _digest).gather(str)
    labels = sorted((str(name), repr(coord.values.tolist())) for name, coord in matrix.coords.items())
    return hashlib.sha256(repr((matrix.shape, matrix.dtype.str, digests, labels)).encode()).hexdigest()


def _digest(values: Array, first_row: int = 0) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def _plain(value: Any) -> Any:
    """As JSON holds it, and the same in every process."""
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, float):
        # JSON would let the share 1.0 pass for the count 1, and NaN differ from itself.
        return repr(value)
    return value if value is None or isinstance(value, int | str) else repr(value)

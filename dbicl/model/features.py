"""Finds the rows that a user names."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matching import SYMBOL_SEPARATOR
from dbicl.model.matrix import FEATURE, SYMBOL


def locate_features(option: str, names: Any, axes: xr.DataArray | xr.Dataset) -> Array:
    """Rising positions of every row that has one of these labels or symbols.

    Letter case counts only where a name matches exactly, as Tp53 and TP53 may both be rows.
    """
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    wanted = pd.Index([str(name).strip() for name in listed], dtype=object)
    if wanted.empty:
        raise InputError(f"{option} names no feature.")
    known = [pd.Series(axes[key].values).astype(str) for key in (FEATURE, SYMBOL) if key in axes.coords]
    known += [symbols.str.split(SYMBOL_SEPARATOR).explode().str.strip() for symbols in known]
    chosen = np.zeros(axes.sizes[FEATURE], bool)
    for fold in (False, True):
        keys = wanted.str.casefold() if fold else wanted
        absent = np.ones(len(wanted), bool)
        for labels in known:
            folded = labels.str.casefold() if fold else labels
            chosen[folded.index[folded.isin(keys)]] = True
            absent &= ~keys.isin(folded)
        wanted = wanted[absent]
        if wanted.empty:
            return np.flatnonzero(chosen)
    others = f" (and {len(wanted) - 1} more)" if len(wanted) > 1 else ""
    raise InputError(
        f'{option} names "{wanted[0]}"{others}, which is no feature\'s label or symbol. '
        f'The labels look like "{known[0][0]}".'
    )

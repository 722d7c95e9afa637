import json
from fractions import Fraction

import numpy as np
import pytest

from dbicl.engine.encoding import decode, encode
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.model.ragged import Ragged


def test_values_come_back_with_their_types():
    rows = np.arange(12, dtype=np.uint8).reshape(3, 4)
    value = {
        "plain": [None, True, 2**70, -0.0, 0.1, float("nan"), -float("inf"), "a\nβ", (), {3}, frozenset()],
        (1, 2): (rows.T, rows[:0], np.array(3.0), np.array(["ab"]), np.float64(0.5), np.bool(True)),
        np.int32(7): [
            Candidate(rows[0], rows[1], rows[2], score=1.5),
            Ragged.of([rows[0]]),
            SearchOptions(1.0),
        ],
    }
    back = decode(encode(value))
    assert repr(back) == repr(value)
    assert back[1, 2][0].flags.writeable


@pytest.mark.parametrize("value", [Fraction(1), np.array([None]), abs, Candidate])
def test_what_would_need_a_pickle_is_refused(value):
    with pytest.raises((TypeError, ValueError)):
        encode([value])


@pytest.mark.parametrize("name", ["fractions:Fraction", "dbicl.engine.encoding:io.BytesIO", "dbicl.cli:main"])
def test_only_records_of_dbicl_are_rebuilt(name):
    with pytest.raises(ValueError, match="not one of dbicl's records"):
        decode(json.dumps([name]).encode())

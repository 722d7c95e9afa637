"""The vertical index of the miner: a bitset of rows for each column pair, and a bound that looks ahead."""

from typing import NamedTuple

from dbicl.kernels.bits import popcount
from dbicl.kernels.jit import kernel
from dbicl.model.arrays import Array


class Bitsets(NamedTuple):
    """``pairs`` is empty where the search goes by row lists alone, and the last two where it has no bound."""

    pairs: Array
    """columns × tokens × words: the rows in which the token can come right after the column."""
    early: Array
    """columns × words: the rows that have the column in their lower half."""
    late: Array
    """columns × tokens: the most rows outside ``early`` that support the column, the token and one more."""
    by_late: Array
    """For each column, the tokens by falling ``late``."""


@kernel
def count_room(low: Array, high: Array, step: int, tally: Array, room: Array) -> None:
    """For each cell, the others of its row that can lie ``step`` above it. ``tally`` spans the levels."""
    for row in range(low.shape[0]):
        for level in range(len(tally)):
            tally[level] = 0
        for col in range(low.shape[1]):
            if high[row, col] >= 0:
                tally[high[row, col]] += 1
        for level in range(len(tally) - 2, -1, -1):
            tally[level] += tally[level + 1]
        for col in range(low.shape[1]):
            least = low[row, col] + step
            room[row, col] = tally[least] - (high[row, col] >= least) if high[row, col] >= 0 else 0


@kernel
def look_ahead(pairs: Array, early: Array, frequent: Array, cols: Array, rows: Array, late: Array) -> None:
    """Fill one line of ``late`` for each of ``cols``. Only ``frequent`` pairs count; ``rows`` is scratch."""
    n_cols, n_tokens, n_words = pairs.shape
    for index in range(len(cols)):
        col = cols[index]
        for token in range(n_tokens):
            most = 0
            if frequent[col, token]:
                second = token % n_cols
                for word in range(n_words):
                    rows[word] = pairs[col, token, word] & ~early[col, word]
                for third in range(n_tokens):
                    if frequent[second, third] and third != col and third != col + n_cols:
                        count = 0
                        for word in range(n_words):
                            count += popcount(rows[word] & pairs[second, third, word])
                        most = max(most, count)
            late[index, token] = most

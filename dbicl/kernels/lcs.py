"""Longest common subsequences of rows' column orders.

Rows are rank codes: ties share a code, and one beyond all ranks marks a column that the row drops. A common
subsequence is a list of columns along which both rows rise strictly, so a tie is never order. Direction 1
has the second row falling.
"""

from typing import TypeAlias

import numpy as np

from dbicl.kernels.arrays import empty, zeros
from dbicl.kernels.bits import popcount, trailing_zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import LANES, bit_at, count_bits, load, spread, store
from dbicl.model.arrays import Array

Side: TypeAlias = tuple[Array, Array, int]
"""A partition's codes, a list of its rows, and the position of its first row in the matrix."""

WORD_BITS = 31  # The top bit of a word catches the carry.
WORDS_A_LANE = 2  # Past this many words for each lane in use, one pair at a time is the faster.
NO_CODE = 2**32 - 1
LENGTH_SHIFT = 40
"""A match is one int64: the length above this bit, then the partner row, then one bit for the direction."""

# A step is a column, shifted to make room for two marks on the borders of its run of ties.
OPENS_RUN, CLOSES_RUN, STEP_SHIFT = 1, 2, 2
UNTIED = OPENS_RUN | CLOSES_RUN
# numba makes a float of a uint64 and a plain int.
_ONE, _SHIFT, _MASK = np.uint64(1), np.uint64(6), np.uint64(63)


@helper
def index_row(codes: Array, starts: Array, steps: Array) -> int:
    """Write a row of the index matrix, its columns by rising code, as ``steps``. Returns their number.

    Codes are below ``len(starts) - 1``; ``starts`` gets the end of each code's run.
    """
    for code in range(len(starts)):
        starts[code] = 0
    for col in range(len(codes)):
        if codes[col] < len(codes):
            starts[codes[col] + 1] += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    for col in range(len(codes)):
        if codes[col] < len(codes):
            steps[starts[codes[col]]] = col << STEP_SHIFT
            starts[codes[col]] += 1
    done = 0
    for code in range(len(starts)):
        if starts[code] > done:
            steps[done] |= OPENS_RUN
            done = starts[code]
            steps[done - 1] |= CLOSES_RUN
    return done


@helper
def _index_untied(codes: Array, steps: Array) -> bool:
    """The same, far sooner, for a row without ties or missing cells. Returns whether this is one."""
    n_cols, n_placed = np.uint32(len(codes)), np.uint32(0)
    for place in range(len(codes)):
        steps[place] = 0
    for col in range(n_cols):
        steps[min(np.uint32(codes[col]), n_cols - np.uint32(1))] = col << np.uint32(STEP_SHIFT) | UNTIED
    for place in range(len(codes)):
        n_placed += np.uint32((steps[place] != 0) & (codes[place] < n_cols))
    return bool(n_placed == n_cols)


@helper
def count_codes(codes: Array, rows: Array) -> int:
    """One more than the highest code in these rows."""
    most = 0
    for row in rows:
        for col in range(codes.shape[1]):
            most = max(most, int(codes[row, col]) + 1 if codes[row, col] < codes.shape[1] else 0)
    return most


@helper
def fill_tile(codes: Array, rows: Array, cols: Array, tile: Array) -> None:
    """``tile`` is ``cols`` × lanes. Lanes past the last row drop every column."""
    for lane in range(LANES):
        for line in range(len(cols)):
            code = codes[rows[lane], np.uint64(cols[line])] if lane < len(rows) else NO_CODE
            tile[line, lane] = code if code < codes.shape[1] else NO_CODE


@helper
def _compare_bits(steps: Array, tile: Array, n_words: int, carries: Array, lengths: Array) -> None:
    """One row against a row in each lane, in both directions, into ``lengths`` (2 × lanes).

    This is the bit-vector recurrence V ← (V + (V & M)) | (V & ~M). Bit c stands for code c of the lane's
    row, M holds the bits of one run of tied columns, and the zeros of V count the subsequence. Each word
    goes through all the steps in registers and leaves its carries for the next word. ``carries`` is all
    zero before and after.
    """
    nothing, full, top = spread(0), spread(2**WORD_BITS - 1), spread(WORD_BITS)
    n_steps, rising_length, falling_length = len(steps), nothing, nothing
    for word in range(n_words):
        first_code, kept = spread(word * WORD_BITS), spread(1 if word + 1 < n_words else 0)
        rising, falling, rising_run, falling_run = full, full, nothing, nothing
        for place in range(n_steps):
            step = steps[np.uint64(place)]
            rising_run = rising_run | bit_at(load(tile, step >> STEP_SHIFT) - first_code)
            if step & CLOSES_RUN:
                matched = rising & rising_run
                total = rising + load(carries, 2 * place) + matched
                store(carries, 2 * place, (total >> top) & kept)
                rising, rising_run = (total | (rising ^ matched)) & full, nothing
            step = steps[np.uint64(n_steps - 1 - place)]
            falling_run = falling_run | bit_at(load(tile, step >> STEP_SHIFT) - first_code)
            if step & OPENS_RUN:
                matched = falling & falling_run
                total = falling + load(carries, 2 * place + 1) + matched
                store(carries, 2 * place + 1, (total >> top) & kept)
                falling, falling_run = (total | (falling ^ matched)) & full, nothing
        rising_length = rising_length + count_bits(rising ^ full)
        falling_length = falling_length + count_bits(falling ^ full)
    store(lengths, 0, rising_length)
    store(lengths, 1, falling_length)


@helper
def _place(words: Array, summary: Array, code: np.uint64) -> None:
    """Clear the lowest bit from ``code`` up, and set ``code``. ``summary`` marks the words that are not 0."""
    word, bit = code >> _SHIFT, _ONE << (code & _MASK)
    above, later = words[word] & -bit, word + _ONE
    while not summary[later >> _SHIFT] >> (later & _MASK):
        later = (later | _MASK) + _ONE
    later += np.uint64(trailing_zeros(summary[later >> _SHIFT] >> (later & _MASK)))
    # Both words are written, since a branch on which of them has that bit would often be mispredicted.
    words[word] = (words[word] ^ (above & -above)) | bit
    words[later] &= words[later] - np.uint64(above == 0)
    summary[later >> _SHIFT] ^= np.uint64(words[later] == 0) << (later & _MASK)
    summary[word >> _SHIFT] |= _ONE << (word & _MASK)


@helper
def _compare_tails(row: Array, steps: Array, partner: Array, ends: Array, lengths: Array) -> None:
    """One pair in both directions, by patience sorting with the piles' tails as a set of bits.

    The set has four quarters: the row's codes, empty piles, and the same with the row upside down. Bit 0 of
    each half is for the missing cells. ``ends`` are those of the partner's runs of ties.
    """
    n_cols, quarter = len(row), 64 * (1 + (len(row) + 128) // 4096)
    words, summary = empty(4 * quarter, np.uint64), empty(quarter // 16, np.uint64)
    for word in range(len(words)):
        words[word] = summary[word >> 6] = -(word // quarter % 2)
    # Where the partner ties, the row's codes are made to fall, so that no rise holds two tied columns.
    free, offers = ends.copy(), zeros((n_cols + 1, 2), np.uint32)
    for step in steps:
        col = step >> np.uint32(STEP_SHIFT)
        if partner[col] < n_cols:
            run = np.uint32(partner[col])
            free[run] -= 1
            start = ends[run - 1] if run else 0
            offers[np.uint32(free[run]), 0] = row[col] + 1
            offers[np.uint32(start + ends[run] - 1 - free[run]), 1] = n_cols - row[col]
    for place in range(-1, ends[-1]):
        _place(words, summary, np.uint64(offers[place, 0]))
        _place(words, summary, np.uint64(offers[place, 1] + 128 * quarter))
    for way in range(2):
        lengths[way] = 0
        for word in range(quarter):
            lengths[way] += popcount(words[2 * way * quarter + word])
        lengths[way] -= 1


@helper
def _match_group(
    side: Side, other_side: Side, share: int, n_shares: int, one_group: bool, best: Array, other_best: Array
) -> None:
    (codes, rows, first_row), (other_codes, other_rows, other_first_row) = side, other_side
    n_cols = codes.shape[1]
    starts = empty(count_codes(codes, rows) + 1, np.int32)
    steps, n_steps = empty((len(rows), n_cols), np.uint32), empty(len(rows), np.int64)
    for index in range(len(rows)):
        n_steps[index] = index_row(codes[rows[index]], starts, steps[index])
    n_codes = count_codes(other_codes, other_rows)
    n_words, ends, spare = (
        -(-n_codes // WORD_BITS),
        empty((LANES, n_codes + 1), np.int32),
        empty(n_cols, np.uint32),
    )
    cols = np.arange(n_cols if n_words < WORDS_A_LANE * LANES else 0)
    tile, carries, lengths = (
        zeros((len(cols), LANES), np.uint32),
        zeros((2 * len(cols), LANES), np.uint32),
        zeros((2, LANES), np.uint32),
    )
    # Tiles are cut from the end, so that the short one has the fewest rows to meet.
    for stop in range(len(other_rows) - share * LANES, 0, -n_shares * LANES):
        start = max(0, stop - LANES)
        partners, partners_best = other_rows[start:stop], other_best[start:stop]
        fill_tile(other_codes, partners, cols, tile)
        for lane in range(max(0, len(partners) - n_words // WORDS_A_LANE), len(partners)):
            index_row(other_codes[partners[lane]], ends[lane], spare)
        for index in range(stop - 1 if one_group else len(rows)):
            first_lane, own = max(0, index + 1 - start) if one_group else 0, steps[index, : n_steps[index]]
            if len(partners) - first_lane > n_words // WORDS_A_LANE:
                _compare_bits(own, tile, n_words, carries, lengths)
            else:
                for lane in range(first_lane, len(partners)):
                    _compare_tails(
                        codes[rows[index]], own, other_codes[partners[lane]], ends[lane], lengths[:, lane]
                    )
            row, row_best = first_row + rows[index], best[index]
            for lane in range(len(partners)):
                rising, falling = np.int64(lengths[0, lane]), np.int64(lengths[1, lane])
                match = max(rising, falling) << LENGTH_SHIFT | (falling > rising)
                counts = -np.int64(lane >= first_lane)
                row_best = max(row_best, (match | (other_first_row + partners[lane]) << 1) & counts)
                partners_best[lane] = max(partners_best[lane], (match | row << 1) & counts)
            best[index] = row_best


@kernel
def best_matches(
    side: Side, other_side: Side, spans: Array, one_side: bool, share: int, n_shares: int
) -> tuple[Array, Array]:
    """The best match (see ``LENGTH_SHIFT``), or 0, of each listed row of either side.

    Each line of ``spans`` is a start and a stop in one side's list of rows, then in the other's. All pairs
    between the two stretches are compared in both directions. With ``one_side`` the two sides are the
    same, and each pair is compared once. Only every ``n_shares``-th tile of partners is compared, so that
    tasks can split the work and take the maximum.
    """
    (codes, rows, first_row), (other_codes, other_rows, other_first_row) = side, other_side
    best, other_best = zeros(len(rows), np.int64), zeros(len(other_rows), np.int64)
    for span in spans:
        here, there = slice(span[0], span[1]), slice(span[2], span[3])
        group, other_group = (codes, rows[here], first_row), (other_codes, other_rows[there], other_first_row)
        _match_group(group, other_group, share, n_shares, one_side, best[here], other_best[there])
    return best, other_best


@helper
def _correlation(row: Array, other: Array) -> float:
    """Over the columns that both have. Codes are so small that the sums fit in 32 bits."""
    count = total = other_total = squares = other_squares = products = np.int32(0)
    for column in range(len(row)):
        both = np.int32(max(row[column], other[column]) < len(row))
        one, two = np.int32(both * row[column]), np.int32(both * other[column])
        count, total, other_total = np.int32(count + both), np.int32(total + one), np.int32(other_total + two)
        squares, other_squares = np.int32(squares + one * one), np.int32(other_squares + two * two)
        products = np.int32(products + one * two)
    mean, other_mean = total / (count or 1), other_total / (count or 1)
    variances = (squares - total * mean) * (other_squares - other_total * other_mean)
    return float((products - total * other_mean) / np.sqrt(variances)) if variances > 0 else 0.0


@kernel
def pair_lengths(codes: Array, pairs: Array, directions: Array, missing: int) -> tuple[Array, Array]:
    """For each pair of rows, in its direction: its longest common subsequence, and its correlation.

    There are 1,024 columns at most. The recurrence is that of ``_compare_bits``, with a pair in each lane: a
    line holds the partners' codes at one step, above a bit that tells whether a run of ties goes on.
    """
    n_cols, nothing, full, one = codes.shape[1], spread(0), spread(2**WORD_BITS - 1), spread(1)
    lengths, correlations = zeros((-(-len(pairs) // LANES), LANES), np.uint32), zeros(len(pairs))
    starts, steps, n_steps = empty(n_cols + 1, np.int64), empty(n_cols, np.uint32), 0
    tile, carries = zeros((n_cols, LANES), np.uint32), zeros((n_cols, LANES), np.uint32)
    for batch in range(len(lengths)):
        for place in range(n_cols):
            store(tile, place, full ^ one)
            store(carries, place, nothing)
        for pair in range(batch * LANES, min((batch + 1) * LANES, len(pairs))):
            row, partner, falls = codes[pairs[pair, 0]], codes[pairs[pair, 1]], directions[pair]
            if not pair or pairs[pair, 0] != pairs[pair - 1, 0]:
                n_steps = n_cols if _index_untied(row, steps) else index_row(row, starts, steps)
            for place in range(np.uint64(n_steps)):
                code = int(partner[steps[place] >> np.uint32(STEP_SHIFT)])
                code = NO_CODE >> 2 if code == missing else n_cols - 1 - code if falls else code
                tile[place, np.uint64(pair % LANES)] = code << 1 | (not steps[place] & CLOSES_RUN)
            correlations[pair] = _correlation(row, partner) * (1 - 2 * falls)
        for first_code in range(0, n_cols, WORD_BITS):
            vector, run = full, nothing
            for place in range(n_cols):
                line = load(tile, place)
                goes_on, run = nothing - (line & one), run | bit_at((line >> one) - spread(first_code))
                matched = vector & (run ^ (run & goes_on))
                total = vector + load(carries, place) + matched
                store(carries, place, total >> spread(WORD_BITS))
                vector, run = (total | (vector ^ matched)) & full, run & goes_on
            store(lengths, batch, load(lengths, batch) + count_bits(vector ^ full))
    return lengths.reshape(-1)[: len(pairs)], correlations

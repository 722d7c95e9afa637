"""Longest common subsequences of rows' column orders.

Rows are rank codes: ties share a code, and ``missing`` marks a column that the row drops. A common
subsequence is a list of columns along which both rows rise strictly, so a tie is never order. Direction 1
has the second row falling.
"""

from typing import TypeAlias

import numpy as np

from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import (
    LANES,
    aligned_lines,
    any_less,
    bit_at,
    count_bits,
    if_less,
    load,
    spread,
    store,
)
from dbicl.model.arrays import Array

Side: TypeAlias = tuple[Array, Array, int]
"""A partition's codes, a list of its rows, and the position of its first row in the matrix."""

WORD_BITS = 31  # The top bit of a word catches the carry.
MOST_WORDS = 10  # Past this, patience sorting in lanes is the faster: its piles grow as √m only.
PILES_PER_LANE = 50  # Past this many piles for each lane in use, one pair at a time is the faster.
NO_CODE = 2**32 - 1
LENGTH_SHIFT = 40
"""A match is one int64: the length above this bit, then the partner row, then one bit for the direction."""

# A step is a column, shifted to make room for two marks on the borders of its run of ties.
OPENS_RUN, CLOSES_RUN, STEP_SHIFT = 1, 2, 2
UNTIED = OPENS_RUN | CLOSES_RUN


@helper
def index_row(codes: Array, missing: int, starts: Array, steps: Array) -> int:
    """Write a row of the index matrix, its columns by rising code, as ``steps``. Returns their number.

    Codes are below ``len(starts) - 1``; ``starts`` is scratch.
    """
    for code in range(len(starts)):
        starts[code] = 0
    for col in range(len(codes)):
        if codes[col] != missing:
            starts[codes[col] + 1] += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    for col in range(len(codes)):
        if codes[col] != missing:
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
def count_codes(codes: Array, missing: int, rows: Array) -> int:
    """One more than the highest code in these rows."""
    most = 0
    for row in rows:
        for col in range(codes.shape[1]):
            most = max(most, 0 if codes[row, col] == missing else int(codes[row, col]) + 1)
    return most


@helper
def fill_tile(codes: Array, missing: int, rows: Array, cols: Array, tile: Array) -> None:
    """``tile`` is ``cols`` × lanes. Lanes past the last row drop every column."""
    for lane in range(LANES):
        for line in range(len(cols)):
            code = codes[rows[lane], np.uint64(cols[line])] if lane < len(rows) else missing
            tile[line, lane] = NO_CODE if code == missing else code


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
def chain_lengths(tile: Array, steps: Array, backwards: bool, slack: Array, tails: Array, most: int) -> Array:
    """Patience sorting in every lane at once: the longest rise of the lane's row along ``steps``.

    The lane's own ties extend it where ``slack`` is 1. If a length passes ``most``, all lanes give
    ``NO_CODE``. ``tails`` has 2 (``most`` + 2) lines.
    """
    empty, n_piles, before = spread(NO_CODE), 0, 0
    opens, closes = (CLOSES_RUN, OPENS_RUN) if backwards else (OPENS_RUN, CLOSES_RUN)
    store(tails, 0, empty)
    for place in range(len(steps)):
        step = steps[np.uint64(len(steps) - 1 - place if backwards else place)]
        if step & UNTIED == opens:
            # Tied columns all see the piles as they were before the run, so none can follow another.
            before = most + 2
            for pile in range(n_piles + 1):
                store(tails, before + pile, load(tails, pile))
        code = load(tile, step >> STEP_SHIFT)
        offered, limit = code, code + slack
        for pile in range(n_piles + 1):
            tail, earlier = load(tails, pile), load(tails, before + pile)
            store(tails, pile, if_less(offered, tail, offered, tail))
            offered = if_less(earlier, limit, code, empty)
        if step & closes:
            before = 0
            if any_less(load(tails, n_piles), empty):
                n_piles += 1
                if n_piles > most:
                    return empty
                store(tails, n_piles, empty)
    lengths = spread(0)
    for pile in range(n_piles):
        lengths = if_less(load(tails, pile), empty, spread(pile + 1), lengths)
    return lengths


@helper
def sort_patiently(
    steps: Array, codes: Array, missing: int, direction: int, tails: Array, piles: Array
) -> int:
    """The length for one pair, in O(m log m). ``piles`` gets the length that ends at each step, less one."""
    length, run_start = 0, 0
    flip = -direction  # All ones for a falling row: code ^ flip then reverses the order.
    for place in range(len(steps)):
        code = np.int64(codes[steps[place] >> STEP_SHIFT])
        pile, span = 0, length + 1
        while span > 1:
            half = span >> 1
            pile += half & ((tails[np.uint64(pile + half - 1)] - (code ^ flip)) >> 63)
            span -= half
        piles[place] = -1 if code == missing else pile
        if steps[place] & CLOSES_RUN:
            for tied in range(run_start, place + 1):
                pile, code = piles[tied], np.int64(codes[steps[tied] >> STEP_SHIFT]) ^ flip
                if pile == length:
                    tails[pile] = code
                    length += 1
                elif pile >= 0:
                    tails[pile] = min(tails[pile], code)
            run_start = place + 1
    return length


@helper
def _match_group(
    side: Side,
    other_side: Side,
    one_group: bool,
    missing: int,
    share: int,
    n_shares: int,
    best: Array,
    other_best: Array,
) -> None:
    (codes, rows, first_row), (other_codes, other_rows, other_first_row) = side, other_side
    n_cols = codes.shape[1]
    starts = np.empty(count_codes(codes, missing, rows) + 1, np.int64)
    steps, n_steps = np.empty((len(rows), n_cols), np.uint32), np.empty(len(rows), np.int64)
    most_steps = 0
    for index in range(len(rows)):
        n_steps[index] = index_row(codes[rows[index]], missing, starts, steps[index])
        most_steps = max(most_steps, n_steps[index])
    n_words = -(-count_codes(other_codes, missing, other_rows) // WORD_BITS)
    cols, tile, lengths = np.arange(n_cols), aligned_lines(n_cols), aligned_lines(2)
    most_piles = min(most_steps, PILES_PER_LANE * LANES)
    lines = aligned_lines(2 * (most_steps if n_words <= MOST_WORDS else most_piles + 2))
    tails, piles = np.empty(n_cols, np.int64), np.empty(n_cols, np.int64)
    # Tiles are cut from the end, so that the short one has the fewest rows to meet.
    for stop in range(len(other_rows) - share * LANES, 0, -n_shares * LANES):
        start = max(0, stop - LANES)
        partners, partners_best = other_rows[start:stop], other_best[start:stop]
        fill_tile(other_codes, missing, partners, cols, tile)
        for index in range(stop - 1 if one_group else len(rows)):
            first_lane, own = max(0, index + 1 - start) if one_group else 0, steps[index, : n_steps[index]]
            if n_words <= MOST_WORDS:
                _compare_bits(own, tile, n_words, lines, lengths)
            else:
                if first_lane:
                    # A row would match itself at full length, and keep all lanes waiting.
                    for col in range(n_cols):
                        tile[col, first_lane - 1] = NO_CODE
                most = min(most_piles, PILES_PER_LANE * (len(partners) - first_lane))
                for direction in range(2):
                    store(
                        lengths, direction, chain_lengths(tile, own, direction == 1, spread(0), lines, most)
                    )
                    for lane in range(first_lane, len(partners)):
                        if lengths[direction, lane] == NO_CODE:
                            partner = other_codes[partners[lane]]
                            lengths[direction, lane] = sort_patiently(
                                own, partner, missing, direction, tails, piles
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
    side: Side, other_side: Side, spans: Array, one_side: bool, missing: int, share: int, n_shares: int
) -> tuple[Array, Array]:
    """The best match (see ``LENGTH_SHIFT``), or 0, of each listed row of either side.

    Each line of ``spans`` is a start and a stop in one side's list of rows, then in the other's. All pairs
    between the two stretches are compared in both directions. With ``one_side`` the two sides are the
    same, and each pair is compared once. Only every ``n_shares``-th tile of partners is compared, so that
    tasks can split the work and take the maximum.
    """
    (codes, rows, first_row), (other_codes, other_rows, other_first_row) = side, other_side
    best, other_best = np.zeros(len(rows), np.int64), np.zeros(len(other_rows), np.int64)
    for span in spans:
        here, there = slice(span[0], span[1]), slice(span[2], span[3])
        group, other_group = (codes, rows[here], first_row), (other_codes, other_rows[there], other_first_row)
        _match_group(group, other_group, one_side, missing, share, n_shares, best[here], other_best[there])
    return best, other_best


@helper
def trace_back(steps: Array, piles: Array, length: int, codes: Array, flip: int, cols: Array) -> None:
    """Write the columns of one longest subsequence, from the piles that patience sorting left."""
    above, run_is_used = np.int64(2**62), False
    for place in range(len(steps) - 1, -1, -1):
        col = steps[place] >> STEP_SHIFT
        if length and piles[place] == length - 1 and not run_is_used and np.int64(codes[col]) ^ flip < above:
            length -= 1
            cols[length], above, run_is_used = col, np.int64(codes[col]) ^ flip, True
        if steps[place] & OPENS_RUN:
            run_is_used = False


@kernel
def common_orders(codes: Array, pairs: Array, missing: int) -> tuple[Array, Array, Array]:
    """For each pair of rows (pairs × 2), a longest common subsequence in the better direction.

    Returns the lengths, the directions, and the columns (pairs × columns, padded) as the first row rises.
    """
    n_cols = codes.shape[1]
    lengths, directions = np.zeros(len(pairs), np.int64), np.zeros(len(pairs), np.int64)
    cols = np.empty((len(pairs), n_cols), np.int64)
    starts = np.empty(count_codes(codes, missing, pairs.ravel()) + 1, np.int64)
    steps, tails, piles = np.empty(n_cols, np.uint32), np.empty(n_cols, np.int64), np.empty(n_cols, np.int64)
    for pair in range(len(pairs)):
        n_steps, partner = index_row(codes[pairs[pair, 0]], missing, starts, steps), codes[pairs[pair, 1]]
        for direction in range(2):
            length = sort_patiently(steps[:n_steps], partner, missing, direction, tails, piles)
            if length > lengths[pair]:
                lengths[pair], directions[pair] = length, direction
                trace_back(steps[:n_steps], piles, length, partner, -direction, cols[pair])
    return lengths, directions, cols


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
    lengths, correlations = aligned_lines(-(-len(pairs) // LANES)), np.zeros(len(pairs))
    starts, steps, n_steps = np.empty(n_cols + 1, np.int64), np.empty(n_cols, np.uint32), 0
    tile, carries = aligned_lines(n_cols), aligned_lines(n_cols)
    for batch in range(len(lengths)):
        for place in range(n_cols):
            store(tile, place, full ^ one)
            store(carries, place, nothing)
        for pair in range(batch * LANES, min((batch + 1) * LANES, len(pairs))):
            row, partner, falls = codes[pairs[pair, 0]], codes[pairs[pair, 1]], directions[pair]
            if not pair or pairs[pair, 0] != pairs[pair - 1, 0]:
                n_steps = index_row(row, missing, starts, steps)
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

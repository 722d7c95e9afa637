"""IndexSpan: the depth-first search for frequent column orders in rows that are all at hand."""

from typing import NamedTuple

import numpy as np

from dbicl.kernels.bits import popcount
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.mining_index import Bitsets
from dbicl.kernels.mining_steps import (
    ALL,
    MAXIMAL,
    UNUSED,
    Cells,
    Path,
    Rules,
    can_grow,
    column_of,
    count_by_rows,
    count_misses,
    follow,
    is_dead_end,
    mark_positions,
    mirror_of,
    narrow,
)
from dbicl.model.arrays import Array

STEPS_A_ROW = 12
STEPS_A_LOOP = 12
"""Work is counted in steps of about one AND and popcount."""


class Stack(NamedTuple):
    """The search's memory. Entry ``i`` stands for the path up to ``lengths[i] - 1``, then ``tokens[i]``."""

    lengths: Array
    tokens: Array
    supports: Array
    bits: Array
    """The rows of each prefix of the path, as a bitset."""
    candidates: Array
    n_candidates: Array
    """The columns that may still be frequent after each prefix."""
    counts: Array
    may_follow: Array
    misses: Array


class Found(NamedTuple):
    lengths: Array
    supports: Array
    tokens: Array


@helper
def _count_by_bits(pairs: Array, rules: Rules, stack: Stack, length: int, last: int) -> None:
    """Fill ``counts`` for the candidates: exact for single levels, an upper bound for intervals."""
    bits, counts, candidates = stack.bits, stack.counts, stack.candidates
    for joined in range(1 + rules.joins):
        for index in range(stack.n_candidates[length - 1]):
            token = candidates[length - 1, index] + joined * pairs.shape[0]
            count = 0
            for word in range(pairs.shape[2]):
                count += popcount(bits[length, word] & pairs[last, token, word])
            counts[token] = count


@helper
def _drop_childless(
    bitsets: Bitsets, rules: Rules, stack: Stack, length: int, last: int, bottom: int, top: int
) -> tuple[int, int]:
    """Unstack the children that are short of ``min_cols`` and cannot grow. Gives the top, and the loops run.

    Most prefixes are such, and bitsets show it without listing their rows. A pattern that goes on for two
    more columns has the child's column early in some rows, which are counted here, and late in the rest,
    which ``late`` bounds. That leaves only a few tokens to try, or none.
    """
    pairs, early, late, by_late = bitsets
    bits, candidates, tokens, supports = stack.bits, stack.candidates, stack.tokens, stack.supports
    n_cols, n_words, n_candidates = pairs.shape[0], pairs.shape[2], stack.n_candidates[length]
    bounded = len(late) > 0 and rules.min_cols - length >= 3
    n_tries = pairs.shape[1] if bounded else n_candidates * (1 + rules.joins)
    kept, n_loops = bottom, top - bottom
    for entry in range(bottom, top):
        token = tokens[entry]
        col = column_of(token, n_cols)
        n_early = 0
        for word in range(n_words):
            rows = bits[length, word] & pairs[last, token, word]
            bits[length + 1, word] = rows
            n_early += popcount(rows & early[col, word])
        for attempt in range(n_tries):
            if bounded:
                following = by_late[col, attempt]
                if n_early + late[col, following] < rules.min_rows:
                    break
            elif attempt < n_candidates:
                following = candidates[length, attempt]
            else:
                following = candidates[length, attempt - n_candidates] + n_cols
            count = 0
            for word in range(n_words):
                count += popcount(bits[length + 1, word] & pairs[col, following, word])
            n_loops += 1
            if count >= rules.min_rows and column_of(following, n_cols) != col:
                tokens[kept], supports[kept] = token, supports[entry]
                kept += 1
                break
    return kept, n_loops


@helper
def _push_children(rules: Rules, stack: Stack, length: int, last: int, top: int) -> int:
    """Keep the candidates that stay frequent, and stack the extensions that are worth a visit."""
    counts, candidates = stack.counts, stack.candidates
    n_cols = candidates.shape[1]
    barred = mirror_of(last, rules.mirror)
    bottom, n_kept = top, 0
    for index in range(stack.n_candidates[length - 1]):
        col = candidates[length - 1, index]
        if col in (last, barred):
            continue
        kept = False
        for joined in range(1 + rules.joins):
            count = counts[col + joined * n_cols]
            kept |= count >= rules.min_rows
            # The columns of one step are listed by position, so each set comes up once.
            if count >= rules.min_rows and (col > last or not joined):
                stack.lengths[top] = length + 1
                stack.tokens[top] = col + joined * n_cols
                stack.supports[top] = count
                top += 1
        candidates[length, n_kept] = col
        n_kept += kept
    stack.n_candidates[length] = n_kept
    return top if length + n_kept >= rules.min_cols else bottom


@helper
def _raise_best(stack: Stack, top: int) -> None:
    """Put the most frequent sibling on top, so that a search that is cut short has seen the best."""
    tokens, supports = stack.tokens, stack.supports
    best = entry = top - 1
    while entry >= 0 and stack.lengths[entry] == stack.lengths[top - 1]:
        if supports[entry] > supports[best]:
            best = entry
        entry -= 1
    tokens[best], tokens[top - 1] = tokens[top - 1], tokens[best]
    supports[best], supports[top - 1] = supports[top - 1], supports[best]


@helper
def _set_bits(path: Path, bits: Array, length: int) -> None:
    if bits.shape[1]:
        for word in range(bits.shape[1]):
            bits[length, word] = 0
        for index in range(path.sizes[length]):
            row = path.rows[length, index]
            bits[length, row >> 6] |= np.uint64(1) << np.uint64(row & 63)


@helper
def _list_rows(cells: Cells, rules: Rules, path: Path, bits: Array, length: int) -> bool:
    """Find the prefix's exact rows, and whether they are enough."""
    frequent = narrow(cells, rules, path, length) >= rules.min_rows
    if frequent:
        _set_bits(path, bits, length)
    return frequent


@helper
def _resume(rules: Rules, path: Path, stack: Stack, length: int) -> None:
    """Stack the last token of the path, as if its parent had just been visited."""
    _set_bits(path, stack.bits, length - 1)
    mark_positions(rules, path, length - 1)
    n_free = 0
    for col in range(len(path.position)):
        stack.candidates[length - 1, n_free] = col
        n_free += path.position[col] == UNUSED
    stack.n_candidates[length - 1] = n_free
    stack.lengths[0], stack.tokens[0], stack.supports[0] = length, path.tokens[length - 1], path.sizes[length]


@helper
def _judge(cells: Cells, rules: Rules, path: Path, stack: Stack, length: int) -> tuple[bool, bool, int]:
    """Whether to go on below the pattern, whether to report it, and the work of finding out."""
    wanted = length >= rules.min_cols
    if rules.kind == ALL:
        return True, wanted, 0
    mark_positions(rules, path, length)
    for col in range(len(stack.may_follow)):
        stack.may_follow[col] = False
    for index in range(stack.n_candidates[length]):
        stack.may_follow[stack.candidates[length, index]] = True
    work = count_misses(cells, rules, path, length, 1, rules.intervals > 0, stack.misses)
    if is_dead_end(rules, length, stack.misses, stack.may_follow):
        return False, False, work
    if not wanted or can_grow(length, stack.misses, 1):
        return True, False, work
    cap = path.sizes[length] - rules.min_rows + 1 if rules.kind == MAXIMAL else 1
    if cap > 1 or rules.intervals:
        work += count_misses(cells, rules, path, length, cap, False, stack.misses)
        wanted = not can_grow(length, stack.misses, cap)
    return True, wanted, work


@kernel
def search(
    cells: Cells,
    bitsets: Bitsets,
    rules: Rules,
    starts: Array,
    most_steps: int,
    path: Path,
    stack: Stack,
    found: Found,
) -> tuple[int, int, int, int]:
    """Report the patterns at and below each of ``starts``, until ``most_steps`` or until ``found`` is full.

    Gives the starts begun, the entries left on the stack, the patterns found and the steps taken. It also
    stops, with an entry left, at a pattern longer than the path can hold.
    """
    n_cols = cells.low.shape[1]
    pairs, bits = bitsets.pairs, stack.bits
    n_words, longest = pairs.shape[2], len(path.tokens)
    n_begun = top = n_found = n_tokens = steps = 0
    while steps < most_steps and n_found < len(found.lengths) and n_tokens + longest <= len(found.tokens):
        if top == 0:
            if n_begun == len(starts):
                break
            length = follow(cells, rules, path, starts, n_begun, top)
            _resume(rules, path, stack, length)
            steps += STEPS_A_ROW * path.sizes[0] + 4 * n_cols
            n_begun, top = n_begun + 1, 1
        if stack.lengths[top - 1] > longest:
            break
        _raise_best(stack, top)
        top -= 1
        bottom, token = top, stack.tokens[top]
        length = stack.lengths[top]
        path.tokens[length - 1] = token
        last = column_of(token, n_cols)
        cost_by_rows = stack.supports[top] * (n_cols // 3 + STEPS_A_ROW)
        cost_by_bits = stack.n_candidates[length - 1] * (n_words + STEPS_A_LOOP)
        by_bits = n_words > 0 and cost_by_bits < cost_by_rows
        # A short prefix matters only if it has children, so its rows are listed once bitsets show some.
        deferred = by_bits and 1 < length < rules.min_cols
        listing = STEPS_A_ROW * path.sizes[length - 1]
        steps += 6 * n_cols + (0 if deferred else listing)
        if deferred:
            before = column_of(path.tokens[length - 2], n_cols)
            for word in range(n_words):
                bits[length, word] = bits[length - 1, word] & pairs[before, token, word]
        elif not _list_rows(cells, rules, path, bits, length):
            continue
        if by_bits:
            _count_by_bits(pairs, rules, stack, length, last)
        else:
            count_by_rows(cells, rules, path, length, stack.counts)
        steps += cost_by_bits if by_bits else cost_by_rows
        top = _push_children(rules, stack, length, last, bottom)
        if by_bits and length + 1 < rules.min_cols and length < longest:
            top, n_loops = _drop_childless(bitsets, rules, stack, length, last, bottom, top)
            steps += n_loops * (n_words + STEPS_A_LOOP)
        if top == bottom and length < rules.min_cols:
            continue
        steps += listing if deferred else 0
        if deferred and not _list_rows(cells, rules, path, bits, length):
            top = bottom
            continue
        extendable, reported, work = _judge(cells, rules, path, stack, length)
        steps += work * (n_cols + 4 * STEPS_A_LOOP)
        if not extendable:
            top = bottom
        if reported:
            for place in range(length):
                found.tokens[n_tokens + place] = path.tokens[place]
            found.lengths[n_found], found.supports[n_found] = length, path.sizes[length]
            n_found, n_tokens = n_found + 1, n_tokens + length
    return n_begun, top, n_found, steps

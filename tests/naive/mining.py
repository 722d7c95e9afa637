"""Sequential patterns by their definition: try every order of every set of columns on every row."""

from itertools import permutations, product


def supports(cells, steps, ties):
    """``cells`` holds a set of levels for each column. Try every way to pick one level for each step."""
    options = [set.intersection(*(cells[col] for col in step)) for step in steps]
    rises = (lambda a, b: a <= b) if ties == "or" else (lambda a, b: a < b)
    return any(all(map(rises, picks, picks[1:])) for picks in product(*options))


def every_pattern(n_cols, ties, mirror=0):
    """Tuples of steps, each a tuple of columns."""
    for length in range(1, n_cols + 1):
        for order in permutations(range(n_cols), length):
            if mirror and len({col % mirror for col in order}) < length:
                continue
            for joins in product([False, True] if ties == "xor" else [False], repeat=length - 1):
                steps = [[order[0]]]
                for col, join in zip(order[1:], joins, strict=True):
                    steps[-1].append(col) if join else steps.append([col])
                if all(step == sorted(step) for step in steps):
                    yield tuple(map(tuple, steps))


def without(steps, col):
    return tuple(rest for step in steps if (rest := tuple(other for other in step if other != col)))


def columns(steps):
    return [col for step in steps for col in step]


def mine(table, min_rows, min_cols, kind, ties, mirror=0):
    """``table[row][col]`` is a set of levels. Gives the supporting rows of each pattern."""
    frequent = {}
    for steps in every_pattern(len(table[0]), ties, mirror):
        within = (
            frequent.get(without(steps, steps[-1][-1]), ()) if len(columns(steps)) > 1 else range(len(table))
        )
        rows = tuple(row for row in within if supports(table[row], steps, ties))
        if len(rows) >= min_rows:
            frequent[steps] = rows
    absorbed = {
        without(steps, col)
        for steps, rows in frequent.items()
        for col in columns(steps)
        if kind == "maximal" or (kind == "closed" and frequent.get(without(steps, col)) == rows)
    }
    kept = {steps: rows for steps, rows in frequent.items() if steps not in absorbed}
    return {steps: rows for steps, rows in kept.items() if len(columns(steps)) >= min_cols}


def as_sets(values):
    return [[set() if value != value else {value} for value in row] for row in values.tolist()]

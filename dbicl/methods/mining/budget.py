"""What an exact search may spend before it gives up."""

from dataclasses import dataclass

from dbicl.methods.mining.patterns import Patterns
from dbicl.model.errors import InputError

BYTES_A_MEMBER = 32
BYTES_A_TOKEN = 24
"""At the peak, while the result is put in order."""


class BudgetError(InputError):
    """The search was stopped, and nothing of it is returned."""

    def __init__(self, option: str, cause: str, threshold: str = "min_rows") -> None:
        super().__init__(option, cause, threshold)

    def __str__(self) -> str:
        option, cause, threshold = self.args
        return (
            f"Mining stopped: {cause}. Raise {threshold} or min_cols, or raise {option}; "
            "for broad biclusters use dbicl.find."
        )


@dataclass(frozen=True)
class Budget:
    max_patterns: int = 10**6
    max_memory: int = 2 * 10**9
    max_steps: int = 10**11
    """A step is about one AND and popcount. Unlike seconds, steps are the same on every machine."""

    def check(self, steps: int, found: Patterns | None = None, n_waiting_bytes: int = 0) -> None:
        """Of the totals so far, which only grow, and do not depend on how the tasks were scheduled."""
        if steps > self.max_steps:
            raise BudgetError("max_steps", f"the search needs more than {self.max_steps:.3g} steps")
        if found is None:
            return
        if len(found.tokens) > self.max_patterns:
            raise BudgetError("max_patterns", f"there are more than {self.max_patterns:,} patterns")
        n_bytes = int(found.supports.sum()) * BYTES_A_MEMBER + found.tokens.size * BYTES_A_TOKEN
        if n_bytes + n_waiting_bytes > self.max_memory:
            limit = self.max_memory / 10**6
            raise BudgetError("max_memory", f"the patterns and their rows need more than {limit:,g} MB")

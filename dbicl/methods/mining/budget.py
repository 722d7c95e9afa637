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


@dataclass
class Meter:
    """Totals only grow, so whether a search fits does not depend on how its tasks were scheduled."""

    budget: Budget
    steps: int = 0
    n_patterns: int = 0
    n_members: int = 0
    longest: int = 0

    def add_steps(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.budget.max_steps:
            raise BudgetError("max_steps", f"the search needs more than {self.budget.max_steps:.3g} steps")

    def add_patterns(self, found: Patterns, n_waiting_bytes: int = 0) -> None:
        self.n_patterns += len(found.supports)
        self.n_members += int(found.supports.sum())
        self.longest = max(self.longest, found.tokens.shape[1] if len(found.tokens) else 0)
        if self.n_patterns > self.budget.max_patterns:
            raise BudgetError("max_patterns", f"there are more than {self.budget.max_patterns:,} patterns")
        n_bytes = self.n_members * BYTES_A_MEMBER + self.n_patterns * self.longest * BYTES_A_TOKEN
        if n_bytes + n_waiting_bytes > self.budget.max_memory:
            limit = self.budget.max_memory / 10**6
            raise BudgetError("max_memory", f"the patterns and their rows need more than {limit:,g} MB")

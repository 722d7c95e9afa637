"""What the user may say about mining, and what a search may spend before it gives up."""

from dataclasses import dataclass

from dbicl.engine.capacity import parse_memory
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining.mapping import MappingOptions
from dbicl.methods.mining.patterns import Patterns, joined
from dbicl.model.errors import InputError
from dbicl.model.options import check_choice, check_count, check_share

KINDS = ("all", "closed", "maximal")
TIES = ("strict", "or", "xor")
DEFAULT_RISK = 0.01
BYTES_A_MEMBER, BYTES_A_TOKEN = 32, 24
"""At the peak, while the result is put in order."""


class BudgetError(InputError):
    """The search was stopped, and nothing of it is returned."""


@dataclass(frozen=True)
class MiningOptions:
    kind: str = "closed"
    ties: str = "strict"
    epsilon: float | None = None
    risk: float | None = None
    max_patterns: int = 10**6
    max_memory: int | str = 2 * 10**9
    max_steps: float = 10**11
    """A step is about one AND and popcount. Unlike seconds, steps are the same on every machine."""

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, KINDS)
        check_choice("ties", self.ties, TIES)
        if self.epsilon is not None:
            check_share("epsilon", self.epsilon)
        if self.risk is not None:
            check_share("risk", self.risk, most=0.5)
            if self.epsilon is None:
                raise InputError("risk belongs to sampled mining. Give epsilon too, or leave risk out.")
        check_count("max_patterns", self.max_patterns, 1)
        check_share("max_steps", self.max_steps, most=1e18)
        parse_memory("max_memory", self.max_memory)

    def check_budget(self, steps: int, found: Patterns | None = None, n_waiting_bytes: int = 0) -> None:
        """Of the totals so far, which only grow, and do not depend on how the tasks were scheduled."""
        tokens, supports = found or joined([])
        n_bytes = int(supports.sum()) * BYTES_A_MEMBER + tokens.size * BYTES_A_TOKEN + n_waiting_bytes
        if steps > self.max_steps:
            option, cause = "max_steps", f"the search needs more than {self.max_steps:.3g} steps"
        elif len(tokens) > self.max_patterns:
            option, cause = "max_patterns", f"there are more than {self.max_patterns:,} patterns"
        elif n_bytes > (limit := parse_memory("max_memory", self.max_memory)):
            option, cause = "max_memory", f"the patterns and their rows need more than {limit / 1e6:,g} MB"
        else:
            return
        raise BudgetError(
            f"Mining stopped: {cause}. Raise min_rows or min_cols, or raise {option}; "
            "for broad biclusters use dbicl.find."
        )

    def rules(self, mapping: MappingOptions, min_rows: int, min_cols: int, n_cols: int) -> Rules:
        """``n_cols`` counts the matrix's own columns, without negated copies."""
        return Rules(
            min_rows=int(min_rows),
            min_cols=int(min_cols),
            kind=KINDS.index(self.kind),
            step=int(self.ties != "or"),
            joins=int(self.ties == "xor"),
            intervals=int(mapping.intervals),
            mirror=n_cols if mapping.symmetries == "columns" else 0,
        )

"""What the user may say about mining."""

from dataclasses import dataclass

from dbicl.engine.capacity import parse_memory
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining.budget import Budget
from dbicl.methods.mining.mapping import MappingOptions
from dbicl.model.errors import InputError
from dbicl.model.options import check_choice, check_count, check_share

KINDS = ("all", "closed", "maximal")
TIES = ("strict", "or", "xor")
DEFAULT_RISK = 0.01


@dataclass(frozen=True)
class MiningOptions:
    kind: str = "closed"
    ties: str = "strict"
    epsilon: float | None = None
    risk: float | None = None
    max_patterns: int = Budget.max_patterns
    max_memory: int | str = Budget.max_memory
    max_steps: float = Budget.max_steps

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

    @property
    def budget(self) -> Budget:
        return Budget(self.max_patterns, parse_memory("max_memory", self.max_memory), int(self.max_steps))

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

"""Named sets of genes, whatever file they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, offsets


@dataclass(frozen=True, eq=False, repr=False)
class GeneSets:
    names: Array
    descriptions: Array
    genes: Array
    """Every gene that is in any set, once."""
    members: Ragged
    """Each set's positions in ``genes``."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names of the genes, such as a GAF file's accessions and synonyms."""
    sources: tuple[str, ...] = ()
    """The files that they were read from."""

    @classmethod
    def of(cls, sets: Mapping[str, Sequence[str]], descriptions: Iterable[str] | None = None) -> Self:
        positions, genes = pd.factorize(np.fromiter(chain.from_iterable(sets.values()), object))
        members = Ragged(offsets([len(each) for each in sets.values()]), positions)
        described = [""] * len(sets) if descriptions is None else list(descriptions)
        return cls(np.array(list(sets), object), np.array(described, object), genes, members)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<GeneSets: {len(self):,} sets of {len(self.genes):,} genes>"

    def to_dict(self) -> dict[str, list[str]]:
        pieces = zip(self.names, self.members.pieces(), strict=True)
        return {name: sorted(set(self.genes[piece])) for name, piece in pieces}

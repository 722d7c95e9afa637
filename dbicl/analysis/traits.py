"""What each sample annotation is, for a test: categories, numbers, or nothing that can be tested."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from dbicl.model.arrays import Array
from dbicl.model.display import counted, natural, shorten
from dbicl.model.matching import MOST_LEVELS, is_known

_PLACEHOLDER = re.compile(
    r"\[[a-z ]+\]|#.*[!?]|'--|[?.]+|n[./]?a\.?|unk(nown)?|missing"
    r"|not[ _](available|applicable|reported|evaluated|determined|known|collected)",
    re.IGNORECASE,
)
_NO_NUMBER = re.compile(r"[-–]+|n[./]?d\.?", re.IGNORECASE)
"""Among words these may be levels: "-" beside "+", or ND, a normal diet."""
_GENOTYPE = re.compile(r"((.)\2)+")
_CLASS_WORDS = {"cluster", "leiden", "louvain", "subtype"}
"""These make codes of 1, 2, 3, … wherever they stand in a name. The others do so only as its last word."""
_CODE_WORDS = {
    *_CLASS_WORDS,
    *("batch", "plate", "run", "lane", "flowcell", "chip", "slide", "array", "pool", "plex", "lot", "cage"),
    *("litter", "site", "center", "centre", "cohort", "study", "donor", "patient", "subject", "individual"),
    *("pair", "id", "code", "replicate", "rep", "type", "class"),
}
_MOST_AMBIGUOUS_CODES = 12


class Trait(NamedTuple):
    """One annotation. Numbers that may be only codes have both readings, and what is no trait has neither."""

    codes: Array | None = None
    """Each sample's place in ``levels``, or -1."""
    levels: tuple[str, ...] = ()
    numbers: Array | None = None
    """NaN where missing."""
    note: str = ""
    """How it was read, where that is not plain, or why it cannot be tested."""

    @property
    def is_testable(self) -> bool:
        return self.codes is not None or self.numbers is not None

    @property
    def known(self) -> Array:
        return self.codes >= 0 if self.codes is not None else np.isfinite(np.asarray(self.numbers))

    def pooled(self, groups: Array) -> "Trait":
        """With one value for each group: the mean, or the level of most of its samples."""
        numbers = None if self.numbers is None else pd.Series(self.numbers).groupby(groups).mean().to_numpy()
        return self._replace(
            codes=None if self.codes is None else majority(self.codes, groups), numbers=numbers
        )


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower().replace("(s)", "s"))


def cleaned(values: Array) -> tuple[pd.Series, str]:
    """As floats where they are numbers but for a few words, else as text. Then what was taken as missing."""
    if values.dtype.kind in "iuf":
        return pd.Series(np.where(np.isfinite(values), values, np.nan), dtype=float), ""
    codes, distinct = pd.factorize(pd.Series(values, dtype=object).where(is_known(values)))
    counts = np.bincount(codes + 1, minlength=1)[1:]
    texts = pd.Series(_spelled_alike([str(each).strip() for each in distinct]), dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    is_number = np.isfinite(numbers.to_numpy())
    unread, unsure = (
        np.array([bool(pattern.fullmatch(text)) for text in texts], bool)
        for pattern in (_PLACEHOLDER, _NO_NUMBER)
    )
    others = texts[~unread & ~unsure]
    if is_number.any() and (is_number | unread | unsure).all():
        unread |= unsure
    elif others.nunique() > 1 and not others.str.contains("+", regex=False).any():
        unread |= unsure & ~texts.str.isalpha().to_numpy(bool)
    # Among a few numbers a word is a level of its own, as in doses of 1, 10 and "vehicle".
    if is_number.sum() > MOST_LEVELS and counts[is_number].sum() > counts[~is_number & ~unread].sum():
        unread = ~is_number
    as_numbers = is_number.any() and (is_number | unread).all()
    read = (numbers if as_numbers else texts).mask(unread).reindex(codes).reset_index(drop=True)
    examples = ", ".join(f'"{shorten(text)}"' for text in texts[unread][:3])
    return read, f"{counted(counts[unread].sum(), 'cell')} taken as missing ({examples})" * bool(unread.any())


def _spelled_alike(texts: list[str]) -> list[str]:
    """Male and male are one level, spelled as it first is. AA, Aa and aa are three."""
    first = {text.casefold(): text for text in reversed(texts)}
    return [text if _GENOTYPE.fullmatch(text.casefold()) else first[text.casefold()] for text in texts]


def read_trait(name: str, values: Array, *, as_codes: bool = False, asked: bool = False) -> Trait:
    """``as_codes`` says that numbers are only codes. What is ``asked`` for may have many rare levels."""
    read, missing = cleaned(values)
    counts = read.value_counts()
    if len(counts) < 2:
        return Trait(note="it has one value" if len(counts) else "it is empty")
    numbers, how = None, ""
    if read.dtype == float and len(counts) > 2 and not as_codes:
        distinct = np.sort(counts.index.to_numpy())
        whole = bool((distinct % 1 == 0).all())
        words = [word for word in words_of(name) if word not in ("no", "nr", "num", "number")]
        counting = whole and _may_be_codes(distinct, counts)
        named = _CODE_WORDS.intersection(words[-1:]) or (counting and _CLASS_WORDS.intersection(words))
        if whole and named and words[0] not in ("n", "count", "per"):
            how = "its numbers are taken as codes"
        elif counting:
            numbers = read.to_numpy()
            how = "its numbers may be codes, so it is taken both as a trend and by level"
        else:
            return Trait(numbers=read.to_numpy(), note=missing)
    if counts.max() < 2 or (not asked and 2 * counts[counts > 1].sum() < counts.sum()):
        return Trait(note="most of its values occur once, as identifiers do")
    return Trait(*categories(read.to_numpy()), numbers, ", and ".join(filter(None, [missing, how])))


def categories(values: Array) -> tuple[Array, tuple[str, ...]]:
    """Each value's place among the sorted levels, or -1 if it is missing. Then the levels."""
    codes, distinct = pd.factorize(pd.Series(values, dtype=object).where(is_known(values)))
    names = [f"{each:.15g}" if isinstance(each, float) else str(each) for each in distinct]
    levels = tuple(sorted(set(names), key=natural))
    return np.append(pd.Index(levels, dtype=object).get_indexer(names), -1)[codes], levels


def _may_be_codes(distinct: Array, counts: pd.Series) -> bool:
    """Stages, scores and codes all count up from 0 or 1."""
    counting = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    return bool(counting and len(distinct) <= _MOST_AMBIGUOUS_CODES and counts.median() > 1)


def majority(codes: Array, groups: Array) -> Array:
    """For each group, the code of more than half of its annotated samples, or else -1."""
    counts = pd.DataFrame({"group": groups, "code": codes})[codes >= 0].value_counts()
    most = counts[2 * counts > counts.groupby("group").transform("sum")].index
    found = np.full(groups.max() + 1, -1)
    found[most.get_level_values("group")] = most.get_level_values("code")
    return found


def design_matrix(covariates: list[Trait], n_samples: int) -> Array:
    """Samples × terms, without the intercept. A sample that lacks a covariate has NaN."""
    terms = [np.empty((n_samples, 0))]
    for trait in covariates:
        if trait.codes is not None:
            levels = trait.codes[:, None] == np.arange(1, len(trait.levels))
            terms.append(np.where(trait.codes[:, None] < 0, np.nan, levels))
        elif trait.numbers is not None:
            terms.append(trait.numbers[:, None])
    return np.hstack(terms)

"""From a matrix's features to the genes that an enrichment test counts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from dbicl.model.arrays import Array
from dbicl.model.display import counted, shorten
from dbicl.model.errors import InputError
from dbicl.model.features import bare, genes_in
from dbicl.model.gene_sets import GeneSets
from dbicl.model.matching import annotations
from dbicl.model.matrix import FEATURE, MODALITY, SYMBOL
from dbicl.model.options import check_choice

_EXAMPLES = 5
_LEFT_OUT = {
    "unnamed": "Features with no {key}, left out",
    "set_aside": "Features that the search could not have chosen, left out",
    "in_no_set": "Genes in no set",
    "not_in_matrix": "Set members not in the background",
}


@dataclass(frozen=True, eq=False)
class Background:
    """The genes of the matrix. The probes of one gene count once, and so does a probe of several genes."""

    names: Array
    gene_of_row: Array
    """-1 where the feature is left out."""
    membership: sparse.csr_array
    """Sets × genes, 0 or 1."""
    strata: Array
    """For each gene, a number from 0 that it shares with the genes that are measured in the same assays."""
    facts: dict[str, Any]
    """What was matched and what was not, as JSON values."""


class _Vocabulary:
    """Looks up the sets' genes by any of their names."""

    def __init__(self, sets: GeneSets, ignore_case: bool) -> None:
        self.ignore_case = ignore_case
        keys = [self.key(gene) for gene in sets.genes]
        self.codes, distinct = pd.factorize(np.array(keys, object))
        self.size = len(distinct)
        own = dict(zip(keys, self.codes.tolist(), strict=True))
        self.known = {self.key(alias): own[self.key(gene)] for alias, gene in sets.aliases.items()} | own

    def key(self, name: str) -> str:
        return bare(name).upper() if self.ignore_case else bare(name)

    def genes(self, name: str) -> frozenset[int | str]:
        """The sets' code for each gene that a feature names, or its bare name if it is in no set."""
        keys = map(self.key, [name] if self.key(name) in self.known else genes_in(name))
        return frozenset(self.known.get(key, key) for key in keys)

    def count(self, names: Iterable[str]) -> int:
        return sum(_is_listed(self.genes(name)) for name in set(names))


def map_genes(
    axes: xr.Dataset,
    sets: GeneSets,
    key: str | None,
    background: str | Collection[str],
    modality: str | None,
    eligible: Array | None,
) -> Background:
    key, names, vocabulary = _best_key(axes, sets, key)
    name_of_row, distinct = pd.factorize(names)
    identities = np.fromiter((vocabulary.genes(name) for name in distinct), object)
    named = np.array([bool(each) for each in identities])[name_of_row]
    listed = np.array([_is_listed(each) for each in identities])[name_of_row]
    in_modality, left_out = _modalities(axes, listed, modality)
    kept = named & in_modality
    set_aside = np.zeros_like(kept) if eligible is None else kept & ~eligible
    kept &= ~set_aside
    if isinstance(background, str):
        check_choice("background, unless it is a list of genes,", background, ("matrix", "annotated"))
        kept &= listed | (background == "matrix")
    else:
        allowed = {gene for name in _texts(np.array(list(background))) for gene in vocabulary.genes(name)}
        kept &= np.array([not allowed.isdisjoint(each) for each in identities])[name_of_row]
    if not (kept & listed).any():
        raise InputError("No gene of the chosen background or modality is in any gene set. Check their ids.")

    gene_of_row = np.full(len(names), -1)
    gene_of_row[kept], genes = pd.factorize(identities[name_of_row[kept]])
    gene_names = names[kept][np.unique(gene_of_row[kept], return_index=True)[1]]
    pairs = np.array(
        [(code, gene) for gene, codes in enumerate(genes) for code in codes if isinstance(code, int)]
    )
    named_by = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(vocabulary.size, len(genes)))
    codes = vocabulary.codes[sets.members.values]
    in_sets = sparse.csr_array(
        (np.ones(len(codes)), codes, sets.members.indptr), (len(sets), vocabulary.size)
    )

    in_no_set = np.delete(gene_names, pairs[:, 1])
    absent = sets.genes[~np.isin(vocabulary.codes, pairs[:, 0])]
    unnamed = axes[FEATURE].values[~named & in_modality]
    facts = {
        "key": key,
        "ignore_case": vocabulary.ignore_case,
        "n_features": len(names),
        "n_genes": len(genes),
        "modalities_left_out": left_out,
    }
    for what, ids in zip(_LEFT_OUT, (unnamed, names[set_aside], in_no_set, absent), strict=True):
        facts |= {f"n_{what}": len(ids), what: [str(each) for each in ids[:_EXAMPLES]]}
    assays = pd.factorize(annotations(axes, FEATURE).get(MODALITY, np.zeros(len(names)))[kept])[0]
    measured = np.zeros((len(genes), assays.max() + 1), bool)
    measured[gene_of_row[kept], assays] = True
    strata = pd.DataFrame(measured).groupby(list(range(assays.max() + 1))).ngroup().to_numpy()
    return Background(gene_names, gene_of_row, ((in_sets @ named_by) > 0).astype(np.int32), strata, facts)


def describe_mapping(facts: dict[str, Any]) -> str:
    """The facts of :class:`Background` as a sentence or two."""
    how = ("label" if facts["key"] == FEATURE else facts["key"]) + ", ignoring case" * facts["ignore_case"]
    parts = [
        f"Background: {counted(facts['n_genes'], 'gene')} from {facts['n_features']:,} features, by {how}."
    ]
    for what, meaning in _LEFT_OUT.items():
        if count := facts[f"n_{what}"]:
            parts.append(f"{meaning.format(**facts)}: {count:,} ({_some(facts[what], count)}).")
    if facts["modalities_left_out"]:
        parts.append(f"Modalities left out: {', '.join(facts['modalities_left_out'])}.")
    return " ".join(parts)


def _some(names: Any, count: int) -> str:
    return ", ".join([shorten(name) for name in names[:3]] + ["…"] * (count > 3))


def _is_listed(genes: frozenset[int | str]) -> bool:
    return any(isinstance(gene, int) for gene in genes)


def _texts(values: Array) -> Array:
    """Entrez ids arrive as floats where some are missing, and 7157.0 is 7157."""
    texts = [str(each) for each in values.tolist()]
    return np.array(
        [each.removesuffix(".0") for each in texts] if values.dtype.kind == "f" else texts, object
    )


def _best_key(axes: xr.Dataset, sets: GeneSets, key: str | None) -> tuple[str, Array, _Vocabulary]:
    """The symbols or the labels, whichever match more genes."""
    columns = {FEATURE: axes[FEATURE].values, **annotations(axes, FEATURE)}
    check_choice("key", key, (None, *columns))
    choices = [key] if key else [name for name in (SYMBOL, FEATURE) if name in columns]
    texts = {name: _texts(columns[name]) for name in choices}
    # Row numbers would match Entrez ids by accident.
    if not key and _is_numbering(texts[FEATURE]):
        del texts[FEATURE]
        if not texts:
            raise InputError(
                "The features are only numbered, so they match no gene. Search a labelled matrix, "
                "or pass key='feature' (--key feature) if the sets hold these numbers."
            )
    exact, folded = _Vocabulary(sets, False), _Vocabulary(sets, True)
    # Case tells some genes apart (fly dl and Dl), so it is ignored only where the two sides differ in style.
    tries = [
        (vocabulary.count(names) * weight, name, vocabulary)
        for vocabulary, weight in ((exact, 2), (folded, 1))
        for name, names in texts.items()
    ]
    matches, best, vocabulary = max(tries, key=lambda each: each[0])
    if not matches:
        useful = [name for name in columns if name not in choices and exact.count(_texts(columns[name]))]
        cure = (
            "If the rows are probes or another kind of id, give the table a column named symbol, or pass "
            "key= a Series from label to symbol. Otherwise use sets for this organism"
        )
        raise InputError(
            f"No feature ({_some(texts[best], len(texts[best]))}) is in any gene set "
            f"({_some(sets.genes, len(sets.genes))}). "
            + (f"Pass key={useful[0]!r} (--key) to match by that annotation." if useful else f"{cure}.")
        )
    return best, texts[best], vocabulary


def _is_numbering(labels: Array) -> bool:
    return any(all(label == str(place) for place, label in enumerate(labels, first)) for first in (0, 1))


def _modalities(axes: xr.Dataset, listed: Array, modality: str | None) -> tuple[Array, list[str]]:
    """Leave out what the sets do not describe: miRNAs in the background would make any mRNA look enriched."""
    of_row = annotations(axes, FEATURE).get(MODALITY)
    if of_row is None:
        if modality is not None:
            raise InputError(f"modality is {modality!r}, but the matrix has no modalities.")
        return np.ones(len(listed), bool), []
    assays = pd.Series(listed).groupby(of_row, sort=False)
    shares, main = assays.mean(), assays.sum().idxmax()
    check_choice("modality", modality, (None, *shares.index))
    used = shares.index == modality if modality else (shares >= shares[main] / 2).to_numpy()
    return pd.Index(of_row).isin(shares.index[used]), [str(name) for name in shares.index[~used]]

"""Gene sets from GMT files, from GAF with OBO, or from a mapping."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, TypeAlias

from dbicl.io.location import Location
from dbicl.io.ontology import annotated_sets, parse_obo
from dbicl.io.reading import Reading, notice, some_of
from dbicl.io.table.lines import Lines
from dbicl.io.table.names import stem
from dbicl.model.errors import InputError
from dbicl.model.gene_sets import GeneSets

Path: TypeAlias = str | os.PathLike[str]
GeneSetsLike: TypeAlias = GeneSets | Mapping[str, Iterable[Any]] | Path | Sequence[Path]
_Entry: TypeAlias = tuple[str, str, list[str]]
"""A GMT line's name, description and genes."""

_WEIGHT = re.compile(r",-?\d*\.?\d+$")
_SYMBOL = re.compile(r"[A-Z][A-Z0-]{1,9}|[A-Z][a-z]{1,5}0[a-z0]*")
_GMT_LINE = "a GMT line is a name, a description and genes, separated by tabs"
_NO_DESCRIPTION = {"na", "n/a", "null", "none"}


def read_gene_sets(
    source: GeneSetsLike,
    *,
    ontology: Path | None = None,
    aspect: str | None = None,
    exclude_evidence: Collection[str] = (),
    encoding: str = "utf-8",
) -> GeneSets:
    """Read gene sets once, to use them in several calls of :func:`dbicl.enrich`.

    Parameters
    ----------
    source
        One or more GMT files, one or more GAF files, or a mapping of names to genes. Files may be compressed.
    ontology
        The OBO file that GAF needs. A gene counts for its terms and all their ancestors by is_a and part_of.
    aspect
        For GAF: only ``"process"``, ``"function"`` or ``"component"``.
    exclude_evidence
        For GAF: evidence codes to ignore, such as ``["IEA", "IEP"]``.
    """
    if ontology is None and (aspect or exclude_evidence):
        raise InputError(
            "aspect and exclude_evidence apply to a GAF file, which needs ontology (--ontology)."
        )
    if isinstance(source, GeneSets | Mapping):
        if ontology is not None:
            raise InputError("ontology goes with a GAF file, not with sets that are already in memory.")
        return source if isinstance(source, GeneSets) else _from_mapping(source)
    paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("Gene sets must be a GMT or GAF file, a list of such files, or a dict of lists.")
    locations = list(map(Location.of, paths))
    files = [_lines(location, encoding) for location in locations]
    if ontology is None:
        sets = _gmt_sets(files)
    else:
        locations.append(obo := Location.of(ontology))
        terms = parse_obo("\n".join(line for _, line in _lines(obo, encoding)), str(obo))
        rows = ((place, _fields(line)) for place, line in chain(*files) if not re.match('"?!', line))
        codes = [exclude_evidence] if isinstance(exclude_evidence, str) else exclude_evidence
        sets = annotated_sets(rows, *terms, aspect, {code.upper() for code in codes})
    if not len(sets.genes):
        raise InputError(f"{', '.join(map(str, locations[: len(paths)]))}: holds no usable gene set.")
    return replace(sets, sources=tuple(map(str, locations)))


def _from_mapping(source: Mapping[str, Iterable[Any]]) -> GeneSets:
    for name, genes in source.items():
        if isinstance(genes, str) or not isinstance(genes, Iterable):
            raise InputError(f"The gene set {name!r} must be a list of genes, not {type(genes).__name__}.")
    sets = GeneSets.of({name: [str(gene) for gene in genes] for name, genes in source.items()})
    if not len(sets.genes):
        raise InputError("The gene sets are empty. Give at least one set with genes in it.")
    return sets


def _lines(location: Location, encoding: str) -> Iterator[tuple[str, str]]:
    """Each line that is neither blank nor a comment, after its place."""
    for line in (lines := Lines(location, Reading(encoding=encoding))):
        if (text := line.lstrip("\ufeff").rstrip()).strip('"\t ') and not text.startswith("#"):
            yield f"{location}, line {lines.number}", text


def _fields(line: str) -> list[str]:
    # A spreadsheet quotes some fields. No field of these formats holds a tab, so quotes never join two.
    return [field.strip().strip('"').strip().replace("\xa0", " ") for field in line.split("\t")]


def _gmt_sets(files: Iterable[Iterable[tuple[str, str]]]) -> GeneSets:
    sets: dict[str, list[str]] = {}
    descriptions, renamed = [], []
    for lines in files:
        places, entries = zip(*found, strict=True) if (found := list(_gmt_entries(lines))) else ((), ())
        _check_layout(places, entries)
        if _lacks_descriptions(entries[:200]):
            notice(f"{places[0]}: the second field is a gene, so the file is read as having no descriptions.")
            entries = tuple((name, "", [first, *genes] if first else genes) for name, first, genes in entries)
        for name, description, genes in entries:
            names = chain([name], (f"{name} ({number})" for number in count(2)))
            free = next(each for each in names if each not in sets or set(sets[each]) == set(genes))
            if free not in sets:
                sets[free] = genes
                descriptions.append(description)
                renamed += [free] * (free != name)
    if renamed:
        notice(f"Gene sets of one name hold different genes, so the later are called {some_of(renamed)}.")
    return GeneSets.of(sets, descriptions)


def _gmt_entries(lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, _Entry]]:
    for place, line in lines:
        name, *rest = line.split("\t", 2)
        listed = rest.pop() if len(rest) > 1 else ""
        name, *rest = _fields("\t".join([name, *rest]))
        # Few lines need their genes cleaned, as of the weight that Enrichr puts after each.
        if any(mark in listed for mark in ' ",\xa0'):
            genes = [_WEIGHT.sub("", gene) for gene in _fields(listed)]
        else:
            genes = listed.split("\t")
        is_gaf = len(genes) > 11 and re.fullmatch(r"GO:\d+", genes[2]) and len(genes[6]) == 1
        if is_gaf or name.startswith("!"):
            raise InputError(f"{place}: this is a GAF file. Give its OBO file with ontology (--ontology).")
        if not rest or not name:
            raise InputError(f"{place}: {_GMT_LINE}.")
        is_empty = rest[0].lower() in _NO_DESCRIPTION or rest[0] == name
        yield place, (name, "" if is_empty else rest[0], list(filter(None, genes)))


def _check_layout(places: Sequence[str], entries: Sequence[_Entry]) -> None:
    """Sets in columns, a line for each gene, or a set's genes in one cell would pass for many tiny sets."""
    names, listed = [name for name, _, _ in entries], [genes for _, _, genes in entries]
    if len(names) > 1 and (names[1].lower() in _NO_DESCRIPTION or names[1].startswith("http")):
        raise InputError(f"{places[1]}: the sets are in columns, as in GMX, but {_GMT_LINE}. Turn the table.")
    is_tiny = all(len(genes) < 2 for genes in listed)
    if is_tiny and (len(set(names)) < len(names) or any(re.search("[,; ]", gene) for gene in chain(*listed))):
        raise InputError(
            f"{places[0]}: no line lists several genes, but {_GMT_LINE}. Give each set one line."
        )


def _lacks_descriptions(entries: Sequence[_Entry]) -> bool:
    """Whether most second fields are spelled like the genes, or like symbols, which share no stem."""
    seconds = [stem(second) for _, second, genes in entries if second and second != str(len(genes))]
    stems, counts = {stem(gene) for _, _, genes in entries for gene in genes[:100]}, Counter(seconds)
    n_like = sum(
        each in stems or (counts[each] == 1 < len(counts) and bool(_SYMBOL.fullmatch(each)))
        for each in seconds
    )
    return 2 * n_like > len(entries)

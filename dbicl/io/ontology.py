"""Gene Ontology terms as gene sets: an OBO file's graph, and a GAF file's annotations carried up it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from dbicl.io.reading import notice
from dbicl.model.errors import InputError
from dbicl.model.gene_sets import GeneSets
from dbicl.model.options import check_choice

ASPECTS = {
    "process": "biological_process",
    "function": "molecular_function",
    "component": "cellular_component",
}
_DATABASE, _ID, _SYMBOL, _QUALIFIER, _TERM, _EVIDENCE, _ASPECT, _SYNONYMS = 0, 1, 2, 3, 4, 6, 8, 10


@dataclass
class Ontology:
    names: dict[str, str] = field(default_factory=dict)
    """The current terms, each before all its parents."""
    namespaces: dict[str, str] = field(default_factory=dict)
    parents: dict[str, list[str]] = field(default_factory=dict)
    successors: dict[str, str] = field(default_factory=dict)
    """The current term for a secondary or an obsolete id."""


def parse_obo(lines: Iterable[tuple[str, str]], shown: str) -> Ontology:
    stanzas: list[dict[str, list[str]]] = []
    tags: dict[str, list[str]] = defaultdict(list)
    for _, line in lines:
        tag, _, value = (part.strip() for part in line.partition(":"))
        if tag.startswith("["):
            tags = defaultdict(list)
            if tag == "[Term]":
                stanzas.append(tags)
        elif value and tag in {
            "id",
            "name",
            "namespace",
            "is_a",
            "relationship",
            "alt_id",
            "is_obsolete",
            "replaced_by",
        }:
            tags[tag].append(value)
    ontology, names = Ontology(), {}
    for tags in (each for each in stanzas if each["id"]):
        term = tags["id"][0].split()[0]
        if _first_words(tags["is_obsolete"]) == ["true"]:
            if len(tags["replaced_by"]) == 1:
                ontology.successors[term] = _first_words(tags["replaced_by"])[0]
            continue
        names[term] = next(iter(tags["name"]), term)
        ontology.namespaces[term] = next(iter(_first_words(tags["namespace"])), "")
        # Only these two carry annotations upward: what regulates a process is not part of it.
        wholes = [
            words[1] for words in map(str.split, tags["relationship"]) if words[0] == "part_of" and words[1:]
        ]
        ontology.parents[term] = _first_words(tags["is_a"]) + wholes
        ontology.successors.update(dict.fromkeys(_first_words(tags["alt_id"]), term))
    if not names:
        raise InputError(f"{shown}: holds no [Term]. The ontology must be an OBO file, such as go-basic.obo.")
    try:
        downward = list(TopologicalSorter(ontology.parents).static_order())
    except CycleError as error:
        raise InputError(f"{shown}: {error.args[1][0]} is its own ancestor. Use go-basic.obo.") from None
    ontology.names = {term: names[term] for term in reversed(downward) if term in names}
    return ontology


def _first_words(values: list[str]) -> list[str]:
    return [value.split()[0] for value in values]


def annotated_sets(
    rows: Iterable[tuple[str, list[str]]], ontology: Ontology, aspect: str | None, excluded: Collection[str]
) -> GeneSets:
    """A gene goes by its symbol. Its accession and synonyms are aliases, unless they fit several genes."""
    check_choice("aspect", aspect, (None, *ASPECTS))
    members: dict[str, set[str]] = defaultdict(set)
    meanings: dict[str, set[str]] = defaultdict(set)
    symbols, unknown = set(), set()
    for place, row in rows:
        if len(row) <= _SYNONYMS or ":" not in row[_TERM] or len(row[_ASPECT]) != 1:
            raise InputError(
                f"{place}: a GAF line has 15 to 17 fields separated by tabs, with the term fifth and the "
                "aspect ninth. For a GMT file, leave out the ontology."
            )
        gene = row[_SYMBOL] or row[_ID]
        symbols.add(gene)
        for alias in row[_ID], f"{row[_DATABASE]}:{row[_ID]}", *row[_SYNONYMS].split("|"):
            meanings[alias.strip()].add(gene)
        evidence = row[_EVIDENCE].upper()
        # ND says that nothing is known of the gene.
        if "NOT" in row[_QUALIFIER].upper().split("|") or evidence == "ND" or evidence in excluded:
            continue
        term = row[_TERM] if row[_TERM] in ontology.names else ontology.successors.get(row[_TERM], row[_TERM])
        if term in ontology.names:
            members[term].add(gene)
        else:
            unknown.add(term)
    if unknown:
        notice(f"Obsolete or unknown terms, left out: {len(unknown):,} (such as {min(unknown)}).")
    for term in (each for each in ontology.names if each in members):
        for parent in ontology.parents[term]:
            members[parent] |= members[term]
    terms = sorted(members.keys() & ontology.names.keys())
    terms = [term for term in terms if aspect is None or ontology.namespaces[term] == ASPECTS[aspect]]
    sets = GeneSets.of(
        {term: sorted(members[term]) for term in terms}, (ontology.names[term] for term in terms)
    )
    listed = set(sets.genes)
    single = {alias: min(genes) for alias, genes in meanings.items() if alias and len(genes) == 1}
    return replace(
        sets,
        aliases={alias: gene for alias, gene in single.items() if gene in listed and alias not in symbols},
    )

"""Gene Ontology terms as gene sets: an OBO file's graph, and a GAF file's annotations carried up it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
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
# Only is_a and part_of carry annotations upward: what regulates a process is not part of it.
_TAG = re.compile(
    r"\n *(id|name|namespace|is_a|alt_id|is_obsolete|replaced_by|relationship(?=: *part_of)): *(.+)"
)
Terms = dict[str, dict[str, list[str]]]
"""The values of each tag of each current term, which comes before all its parents."""


def parse_obo(text: str, shown: str) -> tuple[Terms, dict[str, str]]:
    """The terms, and the current one for each secondary or obsolete id."""
    terms: Terms = {}
    successors: dict[str, str] = {}
    for stanza in re.findall(r"\[Term\]((?:\n(?! *\[).*)*)", text):
        tags = defaultdict(list)
        for tag, value in _TAG.findall(stanza):
            tags[tag].append(value if tag == "name" else value.removeprefix("part_of ").split()[0])
        if tags["is_obsolete"] == ["true"]:
            successors |= (
                dict.fromkeys(tags["id"], *tags["replaced_by"]) if len(tags["replaced_by"]) == 1 else {}
            )
        elif tags["id"]:
            tags["is_a"] += tags["relationship"]
            terms[tags["id"][0]] = tags
            successors |= dict.fromkeys(tags["alt_id"], tags["id"][0])
    if not terms:
        raise InputError(f"{shown}: holds no [Term]. The ontology must be an OBO file, such as go-basic.obo.")
    try:
        downward = [*TopologicalSorter({term: tags["is_a"] for term, tags in terms.items()}).static_order()]
    except CycleError as error:
        raise InputError(f"{shown}: {error.args[1][0]} is its own ancestor. Use go-basic.obo.") from None
    return {term: terms[term] for term in reversed(downward) if term in terms}, successors


def annotated_sets(
    rows: Iterable[tuple[str, list[str]]],
    terms: Terms,
    successors: dict[str, str],
    aspect: str | None,
    excluded: Collection[str],
) -> GeneSets:
    """A gene goes by its symbol. Its accession and synonyms are aliases, unless they fit several genes."""
    check_choice("aspect", aspect, (None, *ASPECTS))
    members: dict[str, set[str]] = defaultdict(set)
    meanings: dict[str, set[str]] = defaultdict(set)
    symbols = set()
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
        if "NOT" not in row[_QUALIFIER].upper().split("|") and evidence != "ND" and evidence not in excluded:
            members[row[_TERM] if row[_TERM] in terms else successors.get(row[_TERM], row[_TERM])].add(gene)
    if unknown := members.keys() - terms.keys():
        notice(f"Obsolete or unknown terms, left out: {len(unknown):,} (such as {min(unknown)}).")
    for term in (each for each in terms if each in members):
        for parent in terms[term]["is_a"]:
            members[parent] |= members[term]
    kept = sorted(members.keys() & terms.keys())
    kept = [term for term in kept if aspect is None or ASPECTS[aspect] in terms[term]["namespace"]]
    names = ([*terms[term]["name"], term][0] for term in kept)
    sets = GeneSets.of({term: sorted(members[term]) for term in kept}, names)
    listed = set(sets.genes)
    single = ((alias, min(genes)) for alias, genes in meanings.items() if alias and len(genes) == 1)
    return replace(
        sets, aliases={alias: gene for alias, gene in single if gene in listed and alias not in symbols}
    )

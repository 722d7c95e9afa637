"""What a column's name says of it. A name counts only if every word in it is known, and it has no number."""

import re

_IDENTIFIER = """
id ids identifier idx index no nr num number row rowid rowname rownames key name names label gene genes
geneid genename genesymbol symbol symbols feature features probe probes probeid probeset transcript protein
peptide entrez entrezid entrezgene entrezgeneid ensembl hugo hgnc ncbi refseq uniprot accession acc gi gid
uid orf yorf locus description desc annotation title alias biotype composite element unigene go unnamed
"""
_SAMPLE_IDENTIFIER = "sample samples sampleid patient subject barcode cell"
_PLACES = """
start end stop begin chr chrom chromosome chromstart chromend seqname seqnames position pos coordinate coord
mapinfo strand tss txstart txend cytoband exons
"""
_MEASURES = """
length len width size gc gccontent efflength genelength effectivelength gweight gorder basemean logfc lfc
lfcse foldchange fc fold pvalue pval padj qvalue qval fdr logcpm aveexpr stat mean average avg median sum
total sd stdev variance mw score
"""
_SAMPLE_FACTS = """
age sex gender batch class target group condition subtype cluster outcome status stage grade time day days
dose replicate rep bmi weight height survival os event plate lane rin y
"""
_FILLERS = """
ref bp kb nt tx cds exon exonic genomic effective eff content percent pct of type set adj p q val value log
change
"""
_COUNTERS = {"#", "no", "nr", "n", "num", "index", "idx", "row", "rownumber"}

_NAMING = frozenset((_IDENTIFIER + _SAMPLE_IDENTIFIER).split())
_MEASURING = frozenset((_MEASURES + _SAMPLE_FACTS).split())
_KNOWN = {
    False: frozenset((_IDENTIFIER + _PLACES + _MEASURES).split()),
    True: _NAMING | set(_SAMPLE_FACTS.split()),
}
_FILLING = frozenset(_FILLERS.split())
_HARMLESS_NUMBERS = re.compile(
    r"hg19|hg38|grch3[78]|mm10|mm39|(?<=log)(2|10)|(?<=^unnamed: )0", re.IGNORECASE
)
_NUMBERED = re.compile(r"[^\d]*(?<![ghmGHM ])\d")
"""Most samples' names, at one glance: the first digit does not begin a harmless number."""
_DIGIT = re.compile(r"\d")


def _words(name: str) -> list[str]:
    if _DIGIT.search(name) and _DIGIT.search(name := _HARMLESS_NUMBERS.sub("", name)):
        return []
    compact = re.sub(r"[\W_]", "", name.lower())
    if compact in _KNOWN[False]:
        return [compact]
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _all_known(name: str, known: frozenset[str]) -> bool:
    words = set(_words(name))
    return bool(words & known) and words <= known | _FILLING


def names_identifiers(name: str) -> bool:
    return not name or name.startswith("#") or _all_known(name, _NAMING)


def names_counter(name: str) -> bool:
    return re.sub(r"[\s._]", "", name.lower()) in _COUNTERS


def names_annotation(name: str, samples_are_rows: bool) -> bool:
    if _NUMBERED.match(name):
        return False
    if samples_are_rows and name.isupper() and name not in ("ID", "AGE", "SEX", "BMI"):
        return False  # The columns are genes, and some are called SET, GC or ID.
    return _all_known(name, _KNOWN[samples_are_rows])


def names_measure(name: str) -> bool:
    """Unlike a position or an identifier, a measure may be a fraction."""
    return not _MEASURING.isdisjoint(_words(name))


def stem(name: str) -> str:
    """A name without its numbers, which is what S1 and S2 have in common."""
    return re.sub(r"\d+", "0", name)

"""What a column's name hints at. No name alone makes an annotation of a column that looks like a sample."""

import re


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SAMPLE_WORDS = _set("sample samples sampleid patient subject barcode cell replicate rep")
_IDENTIFIERS = _SAMPLE_WORDS | _set("""
id ids identifier idx index no nr num number row rowid rowname rownames key name names label gene genes
geneid genename genesymbol symbol symbols feature features probe probes probeid probeset transcript protein
peptide entrez entrezid entrezgene entrezgeneid ensembl hugo hgnc ncbi refseq uniprot accession acc gi gid
uid orf yorf locus description desc annotation title alias biotype composite element unigene go unnamed
sequence
""")
_STATISTICS = _set("""
pvalue pval padj qvalue qval fdr stdev stderr variance lfc lfcse logfc foldchange logcpm aveexpr basemean
probability
""")
_STATISTIC_PAIRS = [
    _set(pair) for pair in ("p value", "q value", "p val", "p adj", "fold change", "conf lo", "conf hi")
]
_SHORT_STATISTICS = _set("p q t b z se sd fc stat var conf fold")
_AMOUNTS = _set("intensity lfq maxlfq ibaq abundance abundances area quantity quantification npx")
QUANTITIES = _AMOUNTS | _set("""
count counts fpkm rpkm tpm cpm normalized normalised signal peptides psms ratio height coverage reads cov
""")
SUMMARIES = _set("mean average avg median sum total aveexpr basemean")
_PLACES = _set("""
start end stop begin chr chrom chromosome chromstart chromend position pos coordinate coord mapinfo strand tss
""")
_MEASURES = _set("exons length len width size gc gweight gorder score ratio mw weight mass mz rt retention")
_SIDE_MEASURES = _MEASURES | _set("peptides psms coverage charge rank cv")
_SAMPLE_FACTS = _set("""
age sex gender batch class target group condition subtype cluster outcome status stage grade time day days
dose replicate rep bmi weight height survival os event plate lane rin y
""")
_FILLERS = _set("""
ref bp kb nt tx cds exon exonic genomic effective eff content percent pct of type set adj val value log
change time
""")
_KNOWN = _IDENTIFIERS | _PLACES | _MEASURES | _STATISTICS | _SHORT_STATISTICS | SUMMARIES
_HARMLESS = re.compile(
    r"mz(ml|xml|db)|hg19|hg38|grch3[78]|mm10|mm39|(?<=log)(2|10)|(?<=^unnamed: )0", re.IGNORECASE
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_SAMPLE_KEY = re.compile(
    r"([a-z]\.)?(sample|patient|subject|donor|mouse|replicate|cell[\W_]?line|run|(raw)?[\W_]?file)"
    r"[\W_]?(id|identification|name|bar ?code)?",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d+")


def words(name: str) -> set[str]:
    """In lower case. Numbers count as words, but those of log2 and hg38, and mzML is no m/z."""
    name = _HARMLESS.sub("", name).replace("m/z", "mz")
    compact = re.sub(r"[\W_]", "", name.lower())
    if compact in _KNOWN:
        return {compact}
    found = set[str]()
    for part in re.split(r"[\W_]+", name):
        found |= {part} if part.lower() in _KNOWN or part.lower() in QUANTITIES else {*_WORD.findall(part)}
    return set(map(str.lower, found))


def _all_known(name: str, known: frozenset[str]) -> bool:
    own = words(name)
    return not own.isdisjoint(known) and own - _FILLERS <= known


def names_identifiers(name: str) -> bool:
    return not name or name.startswith("#") or _all_known(name, _IDENTIFIERS)


def mentions_identifier(name: str) -> bool:
    return not name or not words(name).isdisjoint(_IDENTIFIERS)


def names_counter(name: str) -> bool:
    return re.sub(r"[\s._]", "", name.lower()) in ("#", "no", "nr", "n", "num", "index", "idx", "row")


def names_samples(name: str) -> bool:
    return bool(_SAMPLE_KEY.fullmatch(name))


def names_annotation(name: str, samples_are_rows: bool, is_fractional: bool) -> bool:
    """Whether every word fits, as in "gene_length" but not in "CD4_pos" or "start_1"."""
    if is_fractional and _all_known(name, _IDENTIFIERS | _PLACES):  # Those are never fractions.
        return False
    if not samples_are_rows:
        return _all_known(name, _KNOWN)
    is_gene = name.isupper() and name not in ("ID", "AGE", "SEX", "BMI")  # Some are called SET or GC.
    return not is_gene and _all_known(name, _IDENTIFIERS | _SAMPLE_FACTS)


def names_statistic(own: set[str]) -> bool:
    """Beyond doubt, as "Detection Pval" does. STAT3 is a gene, and Var_1 may be a variant."""
    return bool(own & _STATISTICS) or any(pair <= own for pair in _STATISTIC_PAIRS)


def is_derived(own: set[str]) -> bool:
    """Whether the words name what is computed from samples. A total may be total RNA."""
    return names_statistic(own) or bool(own & (SUMMARIES | {"ratio"}) - {"total"})


def names_side_measure(own: set[str]) -> bool:
    """Whether the words name what an instrument reports beside the amount, such as a retention time."""
    return names_statistic(own) or bool(own & _SIDE_MEASURES)


def names_amount(own: set[str]) -> bool:
    return bool(own & _AMOUNTS) and not names_side_measure(own) and not own & SUMMARIES


def mentions_annotation(own: set[str]) -> bool:
    """Whether any word fits, as in "row m/z"."""
    return is_derived(own) or any(len(word) > 1 for word in own & (_KNOWN | QUANTITIES) - _SAMPLE_WORDS)


def stem(name: str) -> str:
    """A name without its numbers, which is what S1 and S2 have in common."""
    return _DIGITS.sub("0", name)

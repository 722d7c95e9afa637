"""What the words of a name hint at. No name alone makes an annotation of what looks like a sample."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


SAMPLE_WORDS = _set("sample samples sampleid patient subject barcode cell replicate rep")
IDENTIFIERS = SAMPLE_WORDS | _set("""
id ids identifier idx index no nr num number row rowid rowname rownames key name names label gene genes
geneid genename genesymbol symbol symbols feature features probe probes probeid probeset transcript protein
peptide entrez entrezid entrezgene entrezgeneid ensembl hugo hgnc ncbi refseq uniprot accession acc gi gid
uid orf yorf locus description desc annotation title alias biotype composite element unigene go unnamed
sequence
""")
PLACES = _set("""
start end stop begin chr chrom chromosome chromstart chromend position pos coordinate coord mapinfo strand tss
""")
STATISTICS = _set("""
pvalue pval padj qvalue qval fdr stdev stderr variance lfc lfcse logfc foldchange logcpm aveexpr basemean
probability conflo confhi
""")
"""Beyond doubt. STAT3 is a gene, and Var_1 may be a variant, so those are among the others below."""
SUMMARIES = _set("mean average avg median sum total totals")
SPREADS = _set("sd std stdev se sem var variance min max minimum maximum")
DERIVED = STATISTICS | SUMMARIES - {"total"} | {"ratio"}
"""What is computed from samples. A total may be total RNA."""
_SIZES = _set("exons length len width size gc gweight gorder score ratio mw weight mass mz rt retention")
SIDE_MEASURES = STATISTICS | _SIZES | _set("peptides psms coverage charge rank cv")
"""What an instrument reports beside the amount."""
AMOUNTS = _set("intensity lfq maxlfq ibaq abundance abundances area quantity quantification npx")
QUANTITIES = AMOUNTS | _set("""
count counts fpkm rpkm tpm cpm normalized normalised signal peptides psms ratio height coverage reads cov
""")
SAMPLE_FACTS = _set("""
age sex gender batch class target group condition subtype cluster outcome status stage grade time day days
dose replicate rep bmi weight height survival os event plate lane rin y eweight
""")
ANNOTATIONS = (
    IDENTIFIERS | PLACES | STATISTICS | SUMMARIES | SPREADS | _SIZES | _set("p q t b z fc stat conf fold")
)
_FILLERS = _set("""
ref bp kb nt tx cds exon exonic genomic effective eff content percent pct of type set adj val value log
change time
""")
_WHOLE_WORDS = ANNOTATIONS | QUANTITIES
_HARMLESS = re.compile(r"(?i)mz(ml|xml|db)|hg19|hg38|grch3[78]|mm10|mm39|(?<=log)(2|10)|(?<=^unnamed: )0")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_SAMPLE_KEY = re.compile(
    r"(?i)([a-z]\.)?(sample|patient|subject|donor|mouse|replicate|cell[\W_]?line|run|(raw)?[\W_]?file)"
    r"[\W_]?(id|identification|name|bar ?code)?"
)
_DIGITS = re.compile(r"\d+")
UNNAMED = re.compile(r"X(\.\d+)?|Unnamed: \d+(\.\d+)?|\.\.\.\d+")
"""What R and pandas call a column whose cell in the header was empty."""
COUNTER = re.compile(rf"(?i:#|(no|nr|n|num|index|idx|row)[._]?)|column_1|{UNNAMED.pattern}|")
"""What a column of row numbers is called, if anything."""
NOTE = re.compile(r"\S+( \S+){4}|\S+ .*\.$|[*†‡]|[A-Za-z]+: \S+ |(?i:notes?|source|abbreviations|legend):")
"""How a footnote begins, where a label would stand."""


@lru_cache(4096)
def words(name: str) -> frozenset[str]:
    """In lower case, and "P value" is one. Numbers are words, but those of log2 and hg38."""
    parts = re.split(r"[\W_]+", _HARMLESS.sub("", name).replace("m/z", "mz"))
    if (compact := "".join(parts).lower()) in ANNOTATIONS:
        return frozenset([compact])
    found: list[str] = []
    for part in parts:
        for word in map(str.lower, [part] if part.lower() in _WHOLE_WORDS else _WORD.findall(part)):
            found.append(found.pop() + word if found and found[-1] + word in STATISTICS else word)
    return frozenset(found)


def consists_of(name: str, known: frozenset[str]) -> bool:
    """Whether every word fits, as in "gene_length" but not in "CD4_pos" or "start_1"."""
    return bool(words(name) & known) and words(name) - _FILLERS <= known


def names_identifiers(name: str) -> bool:
    return not name or name.startswith("#") or consists_of(name, IDENTIFIERS)


def names_samples(name: str) -> bool:
    return bool(_SAMPLE_KEY.fullmatch(name))


def names_sample_fact(name: str, known: frozenset[str] = SAMPLE_FACTS) -> bool:
    """Where features stand. A short name in capitals is rather a gene's, as SET and GC are."""
    is_gene = name.isupper() and len(name) < 5 and name not in ("ID", "AGE", "SEX", "BMI")
    return not is_gene and consists_of(name, known)


def names_amount(own: frozenset[str]) -> bool:
    return bool(own & AMOUNTS) and not own & (SIDE_MEASURES | SUMMARIES)


def stem(name: str) -> str:
    """A name without its numbers, which is what S1 and S2 have in common."""
    return _DIGITS.sub("0", name)

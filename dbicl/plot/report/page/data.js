// What the page holds, and the words for it. Genes, samples, annotations and sets are known by position.
let genes, samples, annotations, sets, modules, alpha;

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function load() {
  ({ genes, samples, annotations, sets, modules, alpha } = await (await unpack("contents")).json());
  for (const module of modules) module.on = new Set(module.on);
}

const geneName = (gene) => genes.symbols?.[gene] || genes.ids[gene];
const geneNames = (gene) => geneName(gene).split("///").map((name) => name.trim()).filter(Boolean);
const assayOf = (gene) => genes.assays[genes.assayOf?.[gene]] ?? "";
const geneInAssay = (gene) => geneName(gene) + (genes.assayOf ? ` (${assayOf(gene)})` : "");
const geneInFull = (gene) => geneInAssay(gene) + (geneName(gene) === genes.ids[gene] ? "" : `, ${genes.ids[gene]}`);

/** Members are listed firmest first, so the first names are the hubs. */
const hubs = (module, most) => unique(module.rows.slice(0, 10 * most).map(geneName)).slice(0, most);

/** A graded programme or a broad axis has no border between its samples and the others. */
const isGraded = (module) => !module.order && module.kind !== "on/off programme";
const ownCount = (module) => (module.order ? module.nCols : isGraded(module) ? samples.total : module.nOn);

function assayCounts(module) {
  const counts = genes.assays.map((name) => [name, module.rows.filter((gene) => assayOf(gene) === name).length]);
  return descending(counts, ([, number]) => number).flatMap(([name, number]) => (number ? `${count(number)} ${name}` : []));
}

function valueOf(annotation, sample) {
  return annotation.levels ? annotation.levels[annotation.codes[sample]] : annotation.numbers?.[sample];
}

/** A sample's label, with the annotation that has too many groups for colours alone, such as the tissue. */
function sampleName(sample, labels = samples.labels) {
  const telling = annotations[samples.namedBy];
  const group = telling && valueOf(telling, sample);
  return labels[sample] + (group ? ` (${group})` : "");
}

const passes = (q) => q != null && q <= alpha;

/** The annotations that a module goes with, the strongest first. */
const passedLinks = (module) => descending(module.links.filter((link) => passes(link.q)), (link) => link.strength);

/** The groups at one end of a module's activity (`side` is 1 or -1) that stand out from the rest. */
function groupsAtEnd(link, side, most) {
  const tested = range(link.means.length).filter((level) => link.contrasts[level] != null);
  const sorted = descending(tested, (level) => side * link.means[level]);
  const reach = side * link.contrasts[sorted[0]];
  const stands = (level) => passes(link.levelQ[level]) && side * link.contrasts[level] >= Math.max(0, reach / 2);
  return sorted.filter(stands).slice(0, most);
}

/** Large by Cohen's rules of thumb: a correlation of 0.5, or a group that lies 0.8 SDs from the rest. */
function isLarge(link) {
  if (!link.contrasts) return link.curves ? true : Math.abs(link.effect) >= 0.5;
  return link.contrasts.some((contrast, level) => passes(link.levelQ[level]) && Math.abs(contrast) >= 0.8);
}

/** A link in words: "highest in Basal; lowest in LumA". */
function linkText(link, most = 2) {
  const annotation = annotations[link.annotation];
  if (annotation.time != null) {
    const fate = link.effect > 1 ? "worse" : "better";
    return `${fate} with higher activity (hazard ratio ${link.effect.toFixed(2)} per SD)`;
  }
  if (annotation.numbers) return `${link.effect > 0 ? "higher" : "lower"} at higher values (r = ${signed(link.effect, 2)})`;
  if (annotation.levels.length === 2) {
    const [higher, lower] = descending([0, 1], (level) => link.means[level]).map((level) => annotation.levels[level]);
    return `higher in ${higher} than in ${lower}`;
  }
  const ends = [["highest", 1], ["lowest", -1]].flatMap(([word, side]) => {
    const names = groupsAtEnd(link, side, most).map((level) => annotation.levels[level]);
    return names.length ? `${word} in ${names.join(", ")}` : [];
  });
  return ends.join("; ") || "differs between groups";
}

function correlation(first, second) {
  let n = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
  first.forEach((a, place) => {
    const b = second[place];
    if (a != null && b != null) [n, x, y, xx, yy, xy] = [n + 1, x + a, y + b, xx + a * a, yy + b * b, xy + a * b];
  });
  return (n * xy - x * y) / Math.sqrt((n * xx - x * x) * (n * yy - y * y)) || 0;
}

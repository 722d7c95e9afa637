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
  samples.picked = new Set(samples.picked);
  samples.namedBy = annotations.findIndex(({ name }) => name === samples.namedBy);
}

const geneName = (gene) => genes.symbols?.[gene] || genes.ids[gene];
const geneNames = (gene) => geneName(gene).split("///").map((name) => name.trim()).filter(Boolean);
const assayOf = (gene) => genes.assays[genes.assayOf?.[gene]] ?? "";
const geneInAssay = (gene) => geneName(gene) + (genes.assayOf ? ` (${assayOf(gene)})` : "");
const geneInFull = (gene) => geneInAssay(gene) + (geneName(gene) === genes.ids[gene] ? "" : `, ${genes.ids[gene]}`);

/** Members are listed heaviest first, so the first names are the hubs. */
const hubs = (module, most) =>
  unique(module.rows.slice(0, 10 * most).map((gene, place) => (module.signs[place] < 0 ? "↓" : "") + geneName(gene))).slice(0, most);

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

/** Two livers among 84 tissues can hardly pass a test, however far out they lie. So this many SDs count too. */
const EXTREME_CONTRAST = 3, EXTREME_ALONE = 5;
const UNSURE = "too few samples to be sure";

const isExtreme = (link, level) =>
  Math.abs(link.contrasts[level]) >= (annotations[link.annotation].counts[level] > 1 ? EXTREME_CONTRAST : EXTREME_ALONE);
const standsOut = (link, level) => passes(link.levelQ[level]) || isExtreme(link, level);
const isTold = (link) => passes(link?.q) || Boolean(link?.contrasts?.some((_, level) => isExtreme(link, level)));

/** The annotations that a module goes with, the strongest first. */
const toldLinks = (module) => descending(module.links.filter(isTold), (link) => link.strength);

/** Large by Cohen's rules of thumb: a correlation of 0.5, or a group that lies 0.8 SDs from the rest. */
function isLarge(link) {
  if (link.curves || link.order.length) return true;
  return Math.abs(link.effect) >= 0.5 || Boolean(link.contrasts?.some((contrast, level) => standsOut(link, level) && Math.abs(contrast) >= 0.8));
}

/** The groups at one end of a module's activity (`side` is 1 or -1), as far as they stand out from the rest. */
function groupsAtEnd(link, side) {
  const compared = range(link.means.length).filter((level) => link.contrasts[level] != null);
  const reach = Math.max(0, ...compared.map((level) => side * link.contrasts[level]));
  const atEnd = compared.filter((level) => standsOut(link, level) && side * link.contrasts[level] > reach / 3);
  // A group is not the highest if one that failed its test lies higher.
  const sorted = descending(atEnd, (level) => side * link.means[level]);
  return [sorted, compared.every((level) => side * link.means[level] <= side * link.means[sorted[0]])];
}

function groupPhrases(link, most) {
  const { levels } = annotations[link.annotation];
  const caveat = (shown) => (shown.some((level) => passes(link.levelQ[level])) ? "" : ` (${UNSURE})`);
  if (levels.length === 2) {
    const [higher, lower] = descending([0, 1], (level) => link.means[level]).map((level) => levels[level]);
    return standsOut(link, 0) || standsOut(link, 1) ? [`higher in ${higher} than in ${lower}${caveat([0])}`] : [];
  }
  return [["high", 1], ["low", -1]].flatMap(([word, side]) => {
    const [shown, leads] = groupsAtEnd(link, side), names = some(shown.map((level) => levels[level]), most);
    return shown.length ? `${word}${leads ? "est" : ""} in ${names}${caveat(shown.slice(0, most))}` : [];
  });
}

/** A link in words: "highest in Basal; lowest in LumA". */
function linkText(link, most = 2) {
  if (link.curves) return `${link.effect > 1 ? "worse" : "better"} where it is high (hazard ratio ${link.effect.toFixed(2)} per SD)`;
  return [
    ...(link.contrasts ? groupPhrases(link, most) : []),
    ...(passes(link.effectQ) ? [`${link.effect > 0 ? "higher" : "lower"} at higher values (r = ${signed(link.effect, 2)})`] : []),
    ...link.order.slice(0, most).map(({ text }) => text),
  ].join("; ") || "differs between groups";
}

function correlation(first, second) {
  let n = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
  first.forEach((a, place) => {
    const b = second[place];
    if (a != null && b != null) [n, x, y, xx, yy, xy] = [n + 1, x + a, y + b, xx + a * a, yy + b * b, xy + a * b];
  });
  return (n * xy - x * y) / Math.sqrt((n * xx - x * x) * (n * yy - y * y)) || 0;
}

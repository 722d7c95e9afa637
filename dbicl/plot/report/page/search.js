// A query can mean several things: "liver" is a tissue and a word in gene sets. Each meaning is a reading, with
// a name, sentences about what it found, matches (module → score and reason), and what to mark in the figures.

const FEWEST_LETTERS = 2;
const MARKED_ACTIVITY = 1;
const CLOSEST = 5;

const fold = (text) => String(text).trim().toLowerCase();
const wordsOf = (text) => fold(text).split(/[^\p{L}\p{N}+]+/u).filter(Boolean);
const holdsWords = (words, wanted) => wanted.every((start) => words.some((word) => word.startsWith(start)));

function indexOf(length, namesOf) {
  const index = new Map();
  for (const place of range(length)) {
    for (const key of unique(namesOf(place).map(fold))) index.get(key)?.push(place) ?? index.set(key, [place]);
  }
  return index;
}

const startingWith = (index, start) =>
  start.length < FEWEST_LETTERS ? [] : unique([...index].flatMap(([key, found]) => (key.startsWith(start) ? found : [])));

let indexes;

function buildIndexes() {
  const unversioned = (id) => id.replace(/^(ENS[A-Z]*\d+)\.\d+$/, "$1");
  const names = (gene) => [genes.ids[gene], unversioned(genes.ids[gene]), geneName(gene), ...geneNames(gene)];
  return {
    genes: indexOf(genes.ids.length, names),
    samples: indexOf(samples.labels.length, (sample) => [samples.labels, ...samples.aliases].map((names) => names[sample])),
    sets: (sets?.names ?? []).map((name, set) => wordsOf(`${name} ${sets.titles[set]}`)),
    members: new Set(modules.flatMap((module) => module.rows)),
    setAside: new Set(genes.setAside),
  };
}

/** `judge` gives a module's [score, reason], or nothing. */
function matching(judge) {
  const judged = modules.map((module) => [module, judge(module)]).filter(([, match]) => match);
  return new Map(descending(judged, ([, [score]]) => score).map(([module, [, reason]]) => [module, reason]));
}

/** `named` pairs each name with its rows, of which there are none if it was not measured. */
function geneReading(name, named) {
  const found = new Set(named.flatMap(([, rows]) => rows));
  const fateOf = (rows) => {
    if (!rows.length) return "Not measured";
    if (rows.some((gene) => indexes.members.has(gene))) return "";
    if (rows.every((gene) => indexes.setAside.has(gene))) return "Measured, but too faint or too flat to be searched";
    return "Measured, but in no module";
  };
  const matches = matching((module) => {
    const places = range(module.rows.length).filter((place) => found.has(module.rows[place]));
    if (!places.length) return null;
    // A hit counts for more in a small module, and for more the greater its weight.
    const weight = places.reduce((sum, place) => sum + (module.weights[place] ?? 1), 0);
    const names = unique(places.map((place) => geneInAssay(module.rows[place]) + (module.signs[place] < 0 ? " reversed" : "")));
    const rank = `number ${count(places[0] + 1)} of ${count(module.rows.length)} by weight`;
    const reason = names.length > 1 ? some(names, 6) : `${names[0]}, ${rank}`;
    return [weight * Math.log(1 + genes.ids.length / module.rows.length), reason];
  });
  const fates = named.map(([, rows]) => fateOf(rows));
  const sharing = (fate) => named.filter((_, place) => fates[place] === fate).map(([word]) => word);
  const notes = unique(fates).filter(Boolean).map((fate) => `${fate}: ${some(sharing(fate), 50)}.`);
  return { name, notes, matches, genes: found };
}

/** Why a module stands out in a sample, if it does. */
function standing(module, sample) {
  const level = module.activity[sample];
  if (module.order) return module.order.cols.includes(sample) && "one of its samples";
  if (level == null) return null;
  if (!isGraded(module)) return module.on.has(sample) && "on";
  return Math.abs(level) >= MARKED_ACTIVITY && (level > 0 ? "high" : "low");
}

function sampleReading(found) {
  const matches = matching((module) => {
    const own = found.filter((sample) => standing(module, sample));
    if (!own.length) return null;
    const level = own.reduce((sum, sample) => sum + module.activity[sample], 0) / own.length;
    const state = found.length > 1 ? `stands out in ${own.length} of ${found.length}` : standing(module, own[0]);
    return [level * own.length, `${state}, activity ${signed(level)}`];
  });
  const names = some(found.map((sample) => sampleName(sample)), 5);
  const name = found.length > 1 ? counted(found.length, "sample") : `Sample ${samples.labels[found[0]]}`;
  const notes = [matches.size ? `The modules that stand out in ${names}, the highest first.` : `No module stands out in ${names}.`];
  return { name, notes, matches, samples: new Set(found) };
}

const linkTo = (module, annotation) => module.links.find((link) => link.annotation === annotation);

/** The modules that are high (`side` 1) or low (-1) in a group, the most distinct first. */
function marking(annotation, level, side) {
  return matching((module) => {
    const link = linkTo(module, annotation);
    const contrast = link?.contrasts[level], q = link?.levelQ[level];
    if (!(side * contrast > 0) || !standsOut(link, level)) return null;
    const test = [q != null && qText(q), !passes(q) && UNSURE].filter(Boolean).join(", ");
    return [side * contrast, `${Math.abs(contrast).toFixed(1)} SDs ${side > 0 ? "above" : "below"} the rest, ${test}`];
  });
}

function groupReadings(annotation, level) {
  const { name, levels, counts } = annotations[annotation];
  const group = `${levels[level]} (${name}, ${counted(counts[level], "sample")})`;
  const sides = [marking(annotation, level, 1), marking(annotation, level, -1)];
  const distance = (module) => (module ? Math.abs(linkTo(module, annotation).contrasts[level]) : 0);
  return ["High", "Low"].map((word, side) => {
    const matches = sides[side], [best] = matches.keys(), [opposite] = sides[1 - side].keys();
    const notes = [`${best ? "The modules that are" : "No module is"} ${fold(word)} in ${group}.`];
    // A group may be defined by what it has lost, as MSI tumours are by MLH1.
    if (distance(opposite) > distance(best)) {
      notes.push(["What sets it apart most is module ", moduleLink(opposite), `: ${sides[1 - side].get(opposite)}.`]);
    }
    return { name: `${word} in ${name} ${levels[level]}`, notes, matches, annotation };
  });
}

function annotationReading(annotation) {
  const { name } = annotations[annotation];
  const judged = (admits) => matching((module) => {
    const link = linkTo(module, annotation);
    return admits(link) && [link.strength, isTold(link) ? `${linkText(link)}, ${qText(link.q)}` : `${qText(link.q)}, not significant`];
  });
  const told = judged(isTold), matches = told.size ? told : new Map([...judged((link) => link.q != null)].slice(0, CLOSEST));
  const note = told.size ? `The modules that go with ${name}.` : `No module goes with ${name}. These come closest.`;
  return { name: `Annotation ${name}`, notes: [note], matches, annotation };
}

function setReading(found) {
  const wanted = new Set(found);
  const matches = matching((module) => {
    const term = module.terms.find((each) => wanted.has(each.set));
    return term && [-term.log10p, `${sets.titles[term.set]}: ${term.overlap} of ${term.size} genes, ${qText(term.q)}`];
  });
  const titles = some(found.map((set) => sets.titles[set]).sort((a, b) => a.length - b.length), 3);
  const notes = [`${matches.size ? "The modules that are" : "No module is"} enriched for ${titles}.`];
  return { name: counted(found.length, "gene set"), notes, matches, sets: wanted };
}

function propertyReadings(key) {
  const of = (name, judge) => ({ name, notes: [], matches: matching(judge) });
  const id = key.match(/^(?:module|bicluster|bc)?\s*(\d+)$/)?.[1];
  const share = (module) => module.rows.filter((gene) => fold(assayOf(gene)) === key).length / module.rows.length;
  return [
    id && of(`Module ${+id}`, (module) => module.id === +id && [0, "its number"]),
    of(`Kind ${key}`, (module) => [module.kind, module.kind.split(" ")[0]].includes(key) && [0, module.kind]),
    genes.assayOf && of(`Assay ${key}`, (module) => share(module) && [share(module), `${Math.round(100 * share(module))}% ${key}`]),
  ].filter((reading) => reading && reading.matches.size);
}

function nothingFound(query) {
  const example = geneName(modules[0].rows[0]);
  const notes = [
    `Not measured: none of the ${counted(genes.ids.length, "gene")} is named “${query}”. Their names look like ${example}.`,
    samples.labels.length < samples.total
      ? `It is none of the ${count(samples.labels.length)} samples that this page holds.`
      : "No sample has that name.",
    annotations.length ? "No group of samples has it." : "This report was made without sample annotations.",
    sets ? "No gene set matches." : "This report was made without gene sets.",
  ];
  return { name: "Nothing", notes, matches: new Map() };
}

/** Every reading of a query, the likeliest first: whole names, then lists, then parts of names. */
function readingsOf(query) {
  indexes ??= buildIndexes();
  const key = fold(query), words = wordsOf(query);
  const listed = unique(query.split(/[\s,;"]+/).filter(Boolean));
  const lookUp = (index) => (index.has(key) ? [query.trim()] : listed).map((name) => [name, index.get(fold(name)) ?? []]);
  const namedGenes = lookUp(indexes.genes), namedSamples = lookUp(indexes.samples).flatMap(([, found]) => found);
  const measured = namedGenes.filter(([, rows]) => rows.length).length;

  const isPart = (text) => key.length >= FEWEST_LETTERS && words.length > 0 && holdsWords(wordsOf(text), words);
  const whole = [], parts = [];
  annotations.forEach(({ name, levels }, annotation) => {
    if (fold(name) === key) whole.push(annotationReading(annotation));
    else if (isPart(name)) parts.push(annotationReading(annotation));
    levels?.forEach((text, level) => {
      if ([text, `${name} ${text}`, `${name}: ${text}`].some((each) => fold(each) === key)) {
        whole.push(...groupReadings(annotation, level));
      } else if (isPart(text) && parts.length < 8) parts.push(...groupReadings(annotation, level));
    });
  });
  const isSet = (set) => key.length >= FEWEST_LETTERS && words.length > 0 && holdsWords(indexes.sets[set], words);
  const foundSets = range(indexes.sets.length).filter(isSet);
  const similarGenes = measured ? [] : startingWith(indexes.genes, key);
  const similarSamples = namedSamples.length ? [] : startingWith(indexes.samples, key);

  const asGenes = measured && geneReading(namedGenes.length > 1 ? `${measured} of ${namedGenes.length} genes` : `Gene ${query}`, namedGenes);
  const asSamples = namedSamples.length && sampleReading(namedSamples);
  // One word of "MYC targets" is a gene, but the phrase means a gene set.
  const allGenes = measured === namedGenes.length, allSamples = indexes.samples.has(key);
  const asSimilar = similarGenes.length && geneReading(`Genes that start with ${query}`, [[`${query}…`, similarGenes]]);
  const readings = [
    allGenes && asGenes,
    ...whole,
    allSamples && asSamples,
    ...propertyReadings(key),
  ].filter(Boolean);
  const guesses = [
    ...parts,
    foundSets.length && setReading(foundSets),
    !allGenes && asGenes,
    !allSamples && asSamples,
    asSimilar,
    similarSamples.length && sampleReading(similarSamples),
  ].filter(Boolean);
  if (!readings.length && !measured && listed.length === 1) {
    for (const guess of guesses.filter((each) => each.sets || each.genes)) guess.notes.push(`No gene named “${query}” was measured.`);
  }
  readings.push(...guesses.filter((each) => each.matches.size), ...guesses.filter((each) => !each.matches.size));
  return readings.length ? readings : [nothingFound(query)];
}

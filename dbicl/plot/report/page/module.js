// The page of one module.

const HUB_ROWS = 40, MOST_STRIPS = 4, SIMILAR = 0.5;

function description(module) {
  const reversed = module.signs.filter((sign) => sign < 0).length;
  const members = counted(module.rows.length, "gene") + (genes.assayOf ? ` (${assayCounts(module).join(", ")})` : "");
  const on = `${count(module.nOn)} of ${counted(samples.total, "sample")}`;
  const along = `${count(module.nCols)} of ${counted(samples.total, "sample")}`;
  const sentences = {
    "order": `${members} keep one order along ${along}.`,
    "constant block": `${members} stay level in ${along}.`,
    "graded programme": `${members} rise and fall together, by degrees, across the samples.`,
    "on/off programme": `${members} switch together. The programme is on in ${on}.`,
    "broad axis": `${members} follow a broad trend, which many other genes share more weakly.`,
  };
  const against = reversed ? ` Of the genes, ${count(reversed)} ${reversed > 1 ? "are" : "is"} reversed: low where the others are high.` : "";
  return sentences[module.kind] + against;
}

/** The heaviest members of each direction, in proportion, and any that were searched for. */
function hubPlaces(module, reading) {
  const held = range(module.heatmap.nRows);
  const heaviest = [1, -1].flatMap((sign) => {
    const side = held.filter((place) => module.signs[place] === sign);
    return side.slice(0, Math.max(5, Math.round((HUB_ROWS * side.length) / held.length)));
  });
  return held.filter((place) => heaviest.includes(place) || reading?.genes?.has(module.rows[place]));
}

function heatmapSection(module, reading, figures) {
  if (!module.heatmap) return make("p", { class: "note" }, "This report was made without a heatmap of this module.");
  const { nRows, cols } = module.heatmap, held = range(nRows);
  const wanted = [reading?.annotation, ...toldLinks(module).map((link) => link.annotation), samples.namedBy, ...range(annotations.length)];
  const drawable = unique(wanted).map((place) => annotations[place]).filter((each) => each && each.time == null);
  const strips = [...drawable.slice(0, MOST_STRIPS - 1), ...(module.order || isGraded(module) ? [] : [onOffStrip(module)])];
  const box = make("div", { class: "figure", id: "heatmap" }), caption = make("p", { class: "note" });
  const heaviest = hubPlaces(module, reading);
  const absent = module.rows.filter((gene, place) => reading?.genes?.has(gene) && place >= nRows).map(geneName);
  absent.push(...[...(reading?.samples ?? [])].filter((sample) => !cols.includes(sample)).map((sample) => samples.labels[sample]));
  let places = held.length > 1.5 * HUB_ROWS ? heaviest : held;
  const show = () => {
    const isShort = places.length < held.length;
    const toggle = () => {
      places = isShort ? held : heaviest;
      show();
    };
    const total = counted(module.rows.length, "gene");
    fill(
      caption,
      places.length < module.rows.length ? `${count(places.length)} of the ${total}` : `All ${total}`,
      cols.length < samples.total ? `, the hubs first, in ${count(cols.length)} of the ${count(samples.total)} samples` : ", the hubs first, in all samples",
      ". Point at a cell for its gene and sample, and drag to zoom. ",
      absent.length && `The heatmap has no room for ${some(absent, 5)}. `,
      held.length > 1.5 * HUB_ROWS && make("button", { onclick: toggle }, isShort ? `Draw ${counted(held.length, "gene")}` : "Draw only the hubs"),
    );
    return drawHeatmap(box, module, places, strips, reading);
  };
  figures.push(show);
  return [caption, box, legend(strips, cols)];
}

function genesSection(module, reading) {
  const places = range(module.rows.length);
  const sides = [1, -1].map((sign) => places.filter((place) => module.signs[place] === sign));
  const namesOf = (chosen) => unique(chosen.flatMap((place) => geneNames(module.rows[place])));
  const chip = (place) => {
    const gene = module.rows[place], weight = module.weights[place];
    const title = geneInFull(gene) + (weight == null ? "" : `, weight ${weight}`);
    return make(reading?.genes?.has(gene) ? "mark" : "span", { title }, geneName(gene), genes.assayOf && faint(assayOf(gene)));
  };
  const list = (side) => {
    const marked = side.filter((place) => reading?.genes?.has(module.rows[place]));
    return folded(unique([...marked, ...side]), 150, "gene", (shown) => make("p", { class: "members" }, joined(shown.map(chip))));
  };
  const lines = () => [
    ["id", "symbol", "assay", "sign", "weight"],
    ...module.rows.map((gene, place) => [genes.ids[gene], genes.symbols?.[gene], assayOf(gene), module.signs[place], module.weights[place]]),
  ];
  const isMixed = sides.every((side) => side.length);
  const hasOwnIds = module.rows.some((gene) => geneName(gene) !== genes.ids[gene]);
  return [
    make("h3", {}, "Genes"),
    make(
      "p", { class: "buttons" },
      copyButton("Copy genes", namesOf(places)),
      isMixed && [copyButton("Copy rising", namesOf(sides[0])), copyButton("Copy reversed", namesOf(sides[1]))],
      hasOwnIds && copyButton("Copy ids", unique(module.rows.map((gene) => genes.ids[gene]))),
      downloadButton("Download genes", `module-${module.id}-genes.tsv`, lines),
    ),
    sides.map((side, place) => side.length && [(isMixed || place > 0) && make("h4", {}, `${count(side.length)} ${place ? "reversed" : "rising"}`), list(side)]),
  ];
}

function samplesSection(module, reading) {
  const named = (sample) => make(reading?.samples?.has(sample) ? "mark" : "span", {}, sampleName(sample));
  const byActivity = descending(range(samples.labels.length).filter((sample) => module.activity[sample] != null), (sample) => module.activity[sample]);
  const ends = Math.min(8, Math.floor(byActivity.length / 2));
  const order = module.order;
  const inOrder = (shown) => shown.map((sample, place) => [
    place > 0 && (order.levels[place] === order.levels[place - 1] ? " = " : " < "),
    order.signs[place] < 0 ? ["−(", named(sample), ")"] : named(sample),
  ]);
  const lines = () => {
    const stepOf = new Map(order?.cols.map((sample, place) => [sample, order.levels[place]]));
    const known = annotations.filter((each) => each.time == null);
    const cells = (sample) => [module.activity[sample], +module.on.has(sample), ...(order ? [stepOf.get(sample)] : [])];
    return [
      ["sample", "activity", "on", ...(order ? ["level"] : []), ...known.map((each) => each.name)],
      ...samples.labels.map((label, sample) => [label, ...cells(sample), ...known.map((each) => valueOf(each, sample))]),
    ];
  };
  const isWhole = samples.labels.length === samples.total;
  const [which, chosen] = order
    ? ["its samples", order.cols]
    : isGraded(module) ? ["samples, highest first", byActivity] : ["samples that are on", byActivity.filter((sample) => module.on.has(sample))];
  const copy = copyButton(`Copy ${which}`, chosen.map((sample) => samples.labels[sample]));
  return [
    make("h3", {}, "Samples"),
    isWhole
      ? make("p", { class: "buttons" }, copy, downloadButton("Download samples", `module-${module.id}-samples.tsv`, lines))
      : make("p", { class: "note" }, `Among the ${count(samples.labels.length)} samples that this page holds. dbicl export gives them all.`),
    make(
      "dl", {},
      order && [make("dt", {}, "Order"), make("dd", {}, folded(order.cols, 60, "sample", inOrder))],
      ends && [
        make("dt", {}, "Highest"), make("dd", {}, joined(byActivity.slice(0, ends).map(named))),
        make("dt", {}, "Lowest"), make("dd", {}, joined(byActivity.slice(-ends).reverse().map(named))),
      ],
    ),
  ];
}

function annotationsSection(module, reading, figures) {
  if (!module.links.length) return null;
  const links = unique([...toldLinks(module), ...descending(module.links, (link) => -(link.q ?? 2))]);
  const box = make("div", { class: "figure", id: "link" });
  let chosen = linkTo(module, reading?.annotation) ?? links[0];
  const choice = (link) => {
    const choose = () => drawLink(box, module, (chosen = link));
    const button = make("input", { type: "radio", name: "annotation", checked: link === chosen && "", onchange: choose });
    return make("label", {}, button, make("span", {}, breakable(annotations[link.annotation].name)));
  };
  const columns = [
    ["Annotation", choice, "choice"],
    ["Finding", (link) => (isTold(link) ? linkText(link, 4) : faint(link.q == null ? "not tested" : "not clearly related"))],
    ["Test", (link) => link.q != null && qText(link.q), "number"],
  ];
  figures.push(() => drawLink(box, module, chosen));
  const list = folded(links, 10, "annotation", (shown) => table(columns, shown));
  return [make("h3", {}, "Annotations"), make("div", { class: "pair" }, list, box)];
}

function setsSection(module, reading) {
  if (!sets) return null;
  const isSought = (term) => reading?.sets?.has(term.set);
  const columns = [
    ["Gene set", (term) => make(isSought(term) ? "mark" : "span", { title: sets.names[term.set] }, breakable(sets.titles[term.set])), "set"],
    ["Genes", (term) => `${term.overlap} of ${term.size}`, "number"],
    ["Fold", (term) => term.fold.toFixed(1), "number"],
    ["Test", (term) => qText(term.q), "number"],
    ["In common", (term) => inCommon(term.genes.split(", ")), "shared"],
  ];
  const inCommon = (names) =>
    names.length > 10 ? make("details", {}, make("summary", {}, some(names, 8)), names.slice(8).join(", ")) : names.join(", ");
  const terms = unique([...module.terms.filter(isSought).slice(0, 4), ...module.terms]);
  const list = terms.length ? folded(terms, 8, "gene set", (shown) => table(columns, shown)) : make("p", { class: "note" }, "None is enriched.");
  return [make("h3", {}, "Gene sets"), list];
}

function relativesSection(module) {
  const own = new Set(module.rows);
  const relatives = modules
    .filter((other) => other !== module)
    .map((other) => ({ other, r: correlation(module.activity, other.activity), shared: other.rows.filter((gene) => own.has(gene)).length }))
    .filter(({ r, shared }) => Math.abs(r) >= SIMILAR || shared >= SIMILAR * own.size);
  const columns = [
    ["Module", ({ other }) => moduleLink(other)],
    ["Correlation", ({ r }) => signed(r, 2), "number"],
    ["Genes shared", ({ shared }) => count(shared), "number"],
  ];
  const list = folded(descending(relatives, ({ r }) => Math.abs(r)), 5, "module", (shown) => table(columns, shown));
  return relatives.length && [make("h3", {}, "Modules with a similar activity"), make("div", { class: "relatives" }, list)];
}

/** `listed` is the table as it stands, for the links to the next and the previous. */
function modulePage(module, listed, reading, figures) {
  const place = listed.indexOf(module);
  const step = (name, other) => place >= 0 && other && make("a", { href: address(`module-${other.id}`) }, name);
  const facts = [module.kind, module.log10p != null && `p = ${module.p}`, module.tolerance != null && `tolerance ${module.tolerance.toFixed(2)}`];
  return [
    make("p", { class: "steps" }, make("a", { href: address("modules") }, "← All modules"), step("Previous", listed[place - 1]), step("Next", listed[place + 1])),
    make("h2", {}, `Module ${module.id}: ${hubs(module, 3).join(", ")}`),
    make("p", { class: "note" }, facts.filter(Boolean).join(" · "), " · ", make("a", { href: address("guide") }, "what these mean")),
    make("p", {}, description(module)),
    reading?.matches.has(module) && make("p", {}, make("mark", {}, `${reading.genes || reading.sets ? "" : `${reading.name}: `}${reading.matches.get(module)}`)),
    heatmapSection(module, reading, figures),
    annotationsSection(module, reading, figures),
    setsSection(module, reading),
    genesSection(module, reading),
    samplesSection(module, reading),
    relativesSection(module),
  ];
}

// The table of modules, and the overview of the samples.

const OVERVIEW_MODULES = 50;

const moduleLink = (module) => make("a", { href: address(`module-${module.id}`) }, `${module.id} ${hubs(module, 2).join(", ")}`);

function samplesCell(module) {
  if (isGraded(module)) return faint("all");
  if (module.order) return count(module.nCols);
  // Where nearly all samples have a programme, the few that have lost it are the news.
  return module.nOn > 0.75 * samples.total ? `off in ${count(samples.total - module.nOn)}` : `on in ${count(module.nOn)}`;
}

/** With hundreds of samples nearly any link passes its test, so the table spells out only the large ones. */
function linkLines(module) {
  const links = toldLinks(module), shown = links.filter(isLarge).slice(0, 3), rest = links.length - shown.length;
  const line = (link) => make("div", {}, faint(annotations[link.annotation].name, ":"), " ", linkText(link));
  return [shown.map(line), rest && faint(shown.length ? `and ${counted(rest, "more annotation")}` : `${counted(rest, "annotation")}, weakly`)];
}

/** Each has what it shows of a module, and a key by which the first click sorts, ascending. */
function moduleColumns(reading) {
  const termOf = ({ terms: [term] }) => term && [breakable(sets.titles[term.set]), make("div", {}, faint(`${counted(term.overlap, "gene")}, ${qText(term.q)}`))];
  return [
    { name: "Module", kind: "id", show: (each) => make("a", { href: address(`module-${each.id}`) }, String(each.id)), key: (each) => each.id },
    { name: "Hub genes", kind: "hubs", show: (each) => [make("b", {}, hubs(each, 4).join(", ")), make("div", {}, faint(each.kind))] },
    reading && { name: "Match", kind: "match", show: (each) => make("mark", {}, reading.matches.get(each)) },
    { name: "Genes", kind: "number", show: (each) => [count(each.rows.length), genes.assayOf && assayCounts(each).map((text) => make("div", {}, faint(text)))], key: (each) => -each.rows.length },
    { name: "Samples", kind: "number", show: samplesCell, key: (each) => -ownCount(each) },
    { name: "p", kind: "number", show: (each) => each.p, key: (each) => each.log10p },
    sets && { name: "Best gene set", kind: "words", show: termOf, key: (each) => each.terms[0]?.log10p },
    annotations.length && { name: "Goes with", kind: "words", show: linkLines, key: (each) => -toldLinks(each)[0]?.strength },
  ].filter(Boolean);
}

let sorting = null;

function listedModules(reading) {
  const listed = reading ? [...reading.matches.keys()] : modules;
  const column = moduleColumns(reading).find(({ name }) => name === sorting?.name);
  if (!column) return listed;
  const keys = new Map(listed.map((module) => [module, column.key(module) ?? NaN]));
  // Empty cells go last in both directions.
  return [...listed].sort((a, b) => isNaN(keys.get(a)) - isNaN(keys.get(b)) || sorting.way * (keys.get(a) - keys.get(b)) || 0);
}

function tablePage(listed, reading) {
  if (!listed.length) return null;
  const columns = moduleColumns(reading);
  const heading = ({ name, kind, key }) => {
    const way = sorting?.name === name ? sorting.way : 0;
    const sort = () => {
      sorting = { name, way: -way || 1 };
      render();
    };
    return make("th", { class: kind, "data-way": way }, key ? make("button", { onclick: sort }, name) : name);
  };
  const line = (module) => {
    const open = ({ target }) => getSelection().isCollapsed && !target.href && location.assign(address(`module-${module.id}`));
    return make("tr", { onclick: open }, columns.map(({ name, kind, show }) => make("td", { class: kind, "data-name": name }, show(module))));
  };
  const lines = () => [
    ["module", "kind", "n_genes", "n_samples", "log10_p", "hubs", "best_gene_set", "goes_with"],
    ...listed.map((each) => [
      each.id, each.kind, each.rows.length, ownCount(each), each.log10p, hubs(each, 10).join(", "), sets?.titles[each.terms[0]?.set],
      toldLinks(each).map((link) => `${annotations[link.annotation].name}: ${linkText(link)}`).join(" | "),
    ]),
  ];
  const order = sorting ? `sorted by ${sorting.name}` : reading ? "the best match first" : "in the order of the result";
  return [
    make("p", { class: "note" }, `${counted(listed.length, "module")}, ${order}. `, downloadButton("Download table", "modules.tsv", lines)),
    make("table", { id: "modules-table" }, make("thead", {}, make("tr", {}, columns.map(heading))), make("tbody", {}, listed.map(line))),
  ];
}

let grouping = null;

function markersTable(annotation) {
  const { name, levels, counts } = annotations[annotation];
  const best = (side) => (level) => [...marking(annotation, level, side)].slice(0, 3).map(([module, reason]) => make("div", {}, moduleLink(module), " ", faint(reason)));
  const group = (level) => [make("a", { href: address("modules", `${name}: ${levels[level]}`, 0) }, levels[level]), " ", faint(count(counts[level]))];
  const columns = [[name, group], ["Highest there", best(1), "words"], ["Lowest there", best(-1), "words"]];
  return folded(range(levels.length), 60, "group", (shown) => table(columns, shown));
}

/** By annotation, with unknown values last. Within a group, samples that are alike stay together. */
function overviewOrder(annotation) {
  const keyOf = (sample) => (annotation && valueOf(annotation, sample) != null ? (annotation.codes ?? annotation.numbers)[sample] : Number.MAX_VALUE);
  return descending(samples.alike, (sample) => -keyOf(sample));
}

/** How much an annotation has to say: about the modules, and about how many samples. */
function weightOf(place) {
  const known = samples.alike.filter((sample) => valueOf(annotations[place], sample) != null).length;
  return known * modules.map((module) => linkTo(module, place)).reduce((sum, link) => sum + (isTold(link) ? link.strength : 0), 0);
}

function overviewPage(listed, reading, figures) {
  const drawable = descending(range(annotations.length).filter((place) => annotations[place].time == null), weightOf);
  const chosen = grouping ?? (drawable.includes(reading?.annotation) ? reading.annotation : drawable[0]);
  const annotation = annotations[chosen];
  const choose = ({ target }) => {
    grouping = +target.value;
    render();
  };
  const options = drawable.map((place) => make("option", { value: place, selected: place === chosen && "" }, annotations[place].name));

  // Modules of one group lie together, so that the groups show as blocks.
  const peak = (module) => {
    const means = linkTo(module, chosen)?.means?.map((mean) => mean ?? -Infinity) ?? [0];
    return means.indexOf(Math.max(...means));
  };
  const shown = descending(listed.slice(0, OVERVIEW_MODULES), (module) => -peak(module));
  const cols = overviewOrder(annotation);
  const strips = unique([chosen, ...drawable]).filter((place) => place != null).slice(0, MOST_STRIPS).map((place) => annotations[place]);
  const rows = shown.map((module) => ({ name: `${module.id} ${hubs(module, innerWidth < 600 ? 1 : 2).join(", ")}`, about: `Module ${module.id}: ${hubs(module, 5).join(", ")}` }));
  const z = shown.map((module) => cols.map((sample) => module.activity[sample]));
  const box = make("div", { class: "figure", id: "activity" });
  const map = { z, rows, cols, strips, markedSamples: reading?.samples ?? new Set(), low: -2, high: 2, unit: "activity", diverges: true, rowHeight: shown.length < 15 ? 20 : ROW, xTitle: "samples" };
  if (shown.length) {
    figures.push(async () => {
      await drawMap(box, "activity", map);
      box.on?.("plotly_click", ({ points: [{ data, y }] }) => data.meta === "cells" && location.assign(address(`module-${shown[y].id}`)));
    });
  }
  const which = `${shown.length < listed.length ? "The first " : ""}${counted(shown.length, "module")} of the table`;
  const where = cols.length < samples.total ? `${count(cols.length)} of the ${count(samples.total)} samples` : "all samples";
  return [
    annotation && make("p", {}, make("label", {}, "Arrange the samples by ", make("select", { onchange: choose }, options))),
    shown.length && [
      make("h2", {}, "Activity of the modules"),
      make("p", { class: "note" }, `${which}, in ${where}. Search or sort the table to draw others, and click a row to open it.`),
      box,
      legend(strips, cols),
    ],
    annotation?.levels && [make("h2", {}, "The modules that mark each group"), markersTable(chosen)],
  ];
}

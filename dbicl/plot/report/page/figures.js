// The figures, drawn by Plotly. Axes are numeric and names are tick texts, so names that look alike never merge.

const DIVERGING = ["#2166ac", "#67a9cf", "#d1e5f0", "#f7f7f7", "#fddbc7", "#ef8a62", "#b2182b"];
const ROW = 13, STRIP = 16, TALLEST = 5200, MOST_BOXES = 80;
const MISSING = 255, MARK = "#000000";
const ON_OFF = { name: "module", levels: ["off", "on"], colours: ["#DDDDDD", "#222222"] };

/** Plotly reads some tags in its texts. */
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const cut = (text, most) => (text.length > most ? `${text.slice(0, most - most / 3 - 1)}…${text.slice(-most / 3)}` : text);
const evenScale = (colours) => colours.map((colour, place) => [place / (colours.length - 1), colour]);

let library;

/** The library is large, so it is unpacked only when the first figure is wanted. */
async function loadLibrary() {
  document.head.append(make("script", {}, await (await unpack("plotly")).text()));
}

/** `describe` gives the lines to show for the point under the pointer. */
async function draw(box, file, traces, layout, describe) {
  await (library ??= loadLibrary());
  if (!box.isConnected) return;
  const font = { family: "system-ui, sans-serif", size: 11, color: "#1d2329" };
  const quiet = traces.map((trace) => ({ hoverinfo: "none", ...trace }));
  await Plotly.newPlot(box, quiet, { font, showlegend: false, hovermode: "closest", ...layout }, {
    displaylogo: false,
    modeBarButtons: [["toImage", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: file },
    showTips: false,
  });
  const tip = byId("tip");
  box.on("plotly_unhover", () => (tip.hidden = true));
  box.on("plotly_hover", ({ points: [point], event }) => {
    fill(tip, describe(point).filter(Boolean).map((line) => make("div", {}, line))).hidden = false;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
}

function aboutSample(sample) {
  const known = annotations.filter((each) => valueOf(each, sample) != null).slice(0, 8);
  return [make("b", {}, samples.labels[sample]), ...known.map((each) => `${each.name}: ${valueOf(each, sample)}`)];
}

function stripTrace({ levels, codes, numbers, colours }, cols) {
  if (numbers) return { z: [cols.map((sample) => numbers[sample])], colorscale: evenScale(colours), ...limitsOf(numbers) };
  const steps = colours.flatMap((colour, level) => [[level / levels.length, colour], [(level + 1) / levels.length, colour]]);
  const z = [cols.map((sample) => (codes[sample] < 0 ? null : codes[sample]))];
  return { z, colorscale: steps, zmin: -0.5, zmax: levels.length - 0.5 };
}

function limitsOf(numbers) {
  const known = numbers.filter((number) => number != null);
  return { zmin: Math.min(...known), zmax: Math.max(...known) };
}

/** The strips' colours. Groups that are too many to scan come in the order of `cols`, from the high end. */
function legend(strips, cols) {
  const key = (colour, text) => make("span", { class: "key" }, make("i", { style: `background:${colour}` }), text);
  return strips.map(({ name, levels, codes, numbers, colours }) => {
    if (numbers) {
      const { zmin, zmax } = limitsOf(numbers), ramp = make("i", { class: "ramp", style: `background:linear-gradient(90deg,${colours})` });
      return make("p", { class: "legend" }, make("b", {}, name), make("span", { class: "key" }, String(zmin), ramp, String(zmax)));
    }
    const seen = unique(cols.map((sample) => codes[sample]).reverse()).filter((level) => level >= 0);
    const shown = seen.length > 14 ? seen.slice(0, 14) : seen.sort((a, b) => a - b);
    const rest = seen.length > shown.length && faint(`from the right; point at the strip for the other ${seen.length - shown.length}`);
    return make("p", { class: "legend" }, make("b", {}, name), shown.map((level) => key(colours[level], levels[level])), rest);
  });
}

/** A map of `z` under annotation strips. A row is { name, marked, about }, or { heading } for a gap. */
function drawMap(box, file, { z, rows, cols, strips, divider, markedSamples, low, high, unit, diverges, rowHeight, xTitle }) {
  const width = box.clientWidth, narrow = width < 600, longest = narrow ? 15 : 30;
  const names = [...rows.map((row) => row.name ?? row.heading), ...strips.map((strip) => strip.name)];
  const left = 14 + 7 * Math.min(longest, Math.max(...names.map((name) => name.length))), right = narrow ? 42 : 64;
  const named = (width - left - right) / cols.length >= 10;
  const ticks = range(cols.length).filter((place) => named || (markedSamples.size <= 10 && markedSamples.has(cols[place])));
  const tickNames = ticks.map((place) => sampleName(cols[place], samples.shortLabels));
  const bottom = 34 + (ticks.length ? 6 * Math.max(...tickNames.map((name) => cut(name, 48).length)) : 0);
  const body = Math.max(40, rows.length * rowHeight), inner = body + 4 + STRIP * strips.length;

  // Where rows are thinner than a line of text, marked rows are named first, and others as room allows.
  const apart = Math.ceil(ROW / rowHeight - 0.1), labelled = [];
  const wishes = descending(range(rows.length), (place) => (rows[place].marked ? 2 : rows[place].heading ? 1 : 0));
  for (const place of wishes) if (labelled.every((other) => Math.abs(other - place) >= apart)) labelled.push(place);
  const rowText = ({ name, heading, marked }) =>
    heading ? `<i>${heading}</i>` : marked ? `<b>▶ ${plain(cut(name, longest - 3))}</b>` : plain(cut(name, longest));

  const bare = { showgrid: false, zeroline: false, ticks: "", tickmode: "array" };
  const outline = { type: "rect", line: { color: MARK, width: 1.5 } };
  const across = { xref: "paper", x0: 0, x1: 1 }, down = { yref: "paper", y0: 0, y1: 1 };
  const layout = {
    height: inner + bottom + 26,
    margin: { l: left, r: right, t: 26, b: bottom },
    xaxis: {
      ...bare, tickvals: ticks, tickangle: -90, tickfont: { size: 10 }, range: [-0.5, cols.length - 0.5],
      ticktext: tickNames.map((name, tick) => (markedSamples.has(cols[ticks[tick]]) ? `<b>${plain(cut(name, 48))}</b>` : plain(cut(name, 48)))),
      title: { text: xTitle, font: { size: 11 }, standoff: 6 },
    },
    yaxis: {
      ...bare, tickvals: labelled, ticktext: labelled.map((place) => rowText(rows[place])),
      range: [rows.length - 0.5, -0.5], domain: [0, body / inner], ticklabelstandoff: 3,
    },
    shapes: [
      ...rows.flatMap((row, y) => (row.marked && labelled.includes(y) ? { ...outline, ...across, y0: y - 0.5, y1: y + 0.5 } : [])),
      ...cols.flatMap((sample, x) => (markedSamples.has(sample) ? { ...outline, ...down, x0: x - 0.5, x1: x + 0.5 } : [])),
      ...(divider ? [{ type: "line", ...down, x0: divider - 0.5, x1: divider - 0.5, line: { color: MARK, width: 1 } }] : []),
    ],
  };
  const colorbar = {
    title: { text: unit, side: "right", font: { size: 10 } }, thickness: 9, outlinewidth: 0, xpad: 4, ypad: 0,
    lenmode: "pixels", len: Math.min(140, inner), y: 1, yanchor: "top", tickfont: { size: 10 },
  };
  const colorscale = diverges ? evenScale(DIVERGING) : "Viridis";
  const missing = z.map((line, place) => line.map((cell) => (cell == null && !rows[place].heading ? 0 : null)));
  const traces = [
    { z: missing, colorscale: evenScale(["#999999", "#999999"]), showscale: false, hoverinfo: "skip" },
    { z, zmin: low, zmax: high, colorscale, colorbar, meta: "cells" },
  ];
  strips.forEach((strip, place) => {
    const top = 1 - (place * STRIP) / inner;
    traces.push({ ...stripTrace(strip, cols), yaxis: `y${place + 2}`, showscale: false });
    layout[`yaxis${place + 2}`] = {
      ...bare, domain: [top - (STRIP - 3) / inner, top], fixedrange: true, anchor: "x", ticklabelstandoff: 3,
      tickvals: [0], ticktext: [plain(cut(strip.name, longest))],
    };
  });
  const describe = ({ data, x, y, z: value }) => {
    const row = data.meta === "cells" && rows[y];
    const cell = row?.about ? [make("b", {}, row.about), value == null ? "missing" : `${unit} ${+value.toFixed(2)}`] : [];
    return [...cell, ...aboutSample(cols[x])];
  };
  return draw(box, file, traces.map((trace) => ({ type: "heatmap", ...trace })), layout, describe);
}

const onOffStrip = (module) => ({ ...ON_OFF, codes: module.activity.map((level, sample) => (level == null ? -1 : +module.on.has(sample))) });

/** `places` are members of the module that its heatmap holds. */
async function drawHeatmap(box, module, places, strips, reading) {
  const { cols, outside, low, high, floor, step, unit, diverges } = module.heatmap;
  const cells = new Uint8Array(await (await unpack(`cells-${module.id}`)).arrayBuffer());
  const rows = [], z = [];
  for (const sign of [1, -1]) {
    const side = places.filter((place) => module.signs[place] === sign);
    if (sign < 0 && side.length) {
      rows.push({ heading: "reversed:" });
      z.push(cols.map(() => null));
    }
    for (const place of side) {
      const gene = module.rows[place], start = place * cols.length;
      rows.push({ name: geneInAssay(gene), about: geneInFull(gene), marked: reading?.genes?.has(gene) });
      z.push(Array.from(cells.subarray(start, start + cols.length), (code) => (code === MISSING ? null : floor + code * step)));
    }
  }
  const xTitle = module.order ? (outside ? "other samples | its samples, in order" : "samples, in order") : "samples, by rising activity";
  const rowHeight = Math.min(rows.length < 15 ? 18 : ROW, TALLEST / rows.length);
  const markedSamples = reading?.samples ?? new Set();
  await drawMap(box, `module-${module.id}`, { z, rows, cols, strips, divider: outside, markedSamples, low, high, unit, diverges, rowHeight, xTitle });
}

const ACTIVITY_AXIS = { title: { text: "activity", standoff: 6 }, zerolinecolor: "#c5ccd2", gridcolor: "#eef1f3" };

function groupsFigure(module, { levels, codes, colours, counts }, link, width) {
  let shown = range(levels.length).filter((level) => link.means[level] != null);
  if (shown.length > 6) shown = descending(shown, (level) => link.means[level]);
  if (shown.length > MOST_BOXES) shown.splice(MOST_BOXES / 2, shown.length - MOST_BOXES);
  const traces = shown.flatMap((level, y) => {
    const own = range(codes.length).filter((sample) => codes[sample] === level && module.activity[sample] != null);
    const box = (chosen) => ({ type: "box", orientation: "h", y0: y, x: chosen.map((sample) => module.activity[sample]), width: 0.7, fillcolor: "rgba(0,0,0,0)" });
    const marker = { color: colours[level], size: codes.length > 200 ? 4 : 7, opacity: 0.8 };
    return [
      { ...box(own), customdata: own, boxpoints: "all", pointpos: 0, jitter: own.length > 4 ? 0.7 : 0, hoveron: "points", marker, line: { width: 0 } },
      // Samples that the page holds for being extreme would stretch the box.
      { ...box(own.filter((sample) => !samples.picked.has(sample))), hoverinfo: "skip", marker: { opacity: 0 }, line: { color: "#333333", width: 1 } },
    ];
  });
  const ticktext = shown.map((level) => `${plain(cut(levels[level], width < 500 ? 18 : 36))} (${count(counts[level])})`);
  const yaxis = { tickvals: range(shown.length), ticktext, range: [shown.length - 0.5, -0.5], automargin: true, zeroline: false, ticklabelstandoff: 4 };
  return [traces, { height: 70 + shown.length * (shown.length > 12 ? 16 : 40), xaxis: ACTIVITY_AXIS, yaxis }];
}

function numbersFigure(module, { name, numbers, colours }) {
  const marker = { color: colours[1], size: 5, opacity: 0.6 };
  const trace = { type: "scatter", mode: "markers", x: numbers, y: module.activity, customdata: range(numbers.length), marker };
  return [[trace], { height: 320, xaxis: { ...ACTIVITY_AXIS, zeroline: false, title: { text: plain(name) } }, yaxis: ACTIVITY_AXIS }];
}

function survivalFigure(module, { time }, link) {
  const traces = link.curves.map(({ name, size, times, survival }, place) => ({
    type: "scatter", mode: "lines", name: `${name} (${size})`, x: times, y: survival,
    line: { shape: "hv", color: ["#0072B2", "#D55E00"][place] }, hoverinfo: "skip",
  }));
  const yaxis = { ...ACTIVITY_AXIS, title: { text: "share without the event" }, range: [0, 1.03] };
  const legend = { x: 0.02, y: 0.04 };
  return [traces, { height: 320, showlegend: true, legend, xaxis: { ...ACTIVITY_AXIS, title: { text: plain(time) } }, yaxis }];
}

function drawLink(box, module, link) {
  const annotation = annotations[link.annotation];
  const figure = annotation.levels ? groupsFigure : annotation.numbers ? numbersFigure : survivalFigure;
  const [traces, layout] = figure(module, annotation, link, box.clientWidth);
  const describe = ({ customdata: sample }) => [...aboutSample(sample), `activity ${signed(module.activity[sample], 2)}`];
  return draw(box, `module-${module.id}-activity`, traces, { margin: { l: 50, r: 10, t: 26, b: 44 }, ...layout }, describe);
}

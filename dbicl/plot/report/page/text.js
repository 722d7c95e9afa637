// Labels are the user's text. They enter the page as text nodes, and never as markup.

/** An element. Attributes named on… are listeners; children that are empty are left out. */
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  const nodes = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) nodes.append(child);
  element.replaceChildren(nodes);
  return element;
}

const byId = (id) => document.getElementById(id);
const joined = (items, between = ", ") => items.flatMap((item, place) => (place ? [between, item] : [item]));
const range = (length) => [...Array(length).keys()];
const unique = (items) => [...new Set(items)];
const descending = (items, key) => [...items].sort((a, b) => key(b) - key(a));
const breakable = (name) => name.split("_").map((part, place) => [place > 0 && ["_", make("wbr", {})], part]);
const faint = (...children) => make("small", {}, children);

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const signed = (number, digits = 1) => (number < 0 ? "−" : "+") + Math.abs(number).toFixed(digits);
const some = (names, most) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${count(names.length - most)} more` : "");

/** A q-value. The tests round those below the smallest float to 0. */
const qText = (q) => (q === 0 ? "q < 1e-300" : `q = ${q < 0.001 ? q.toExponential(0) : +q.toPrecision(2)}`);

/** A table with a line for each of `rows`. A column is [heading, what it shows of a row, its class]. */
function table(columns, rows) {
  const line = (row) => make("tr", {}, columns.map(([name, show, kind]) => make("td", { class: kind, "data-name": name }, show(row))));
  const headings = columns.map(([name, , kind]) => make("th", { class: kind }, name));
  const body = make("tbody", {}, rows.map(line));
  return make("div", { class: "scroll" }, make("table", {}, make("thead", {}, make("tr", {}, headings)), body));
}

/** What `show` makes of the first `most` items, and a button that shows them all. */
function folded(items, most, noun, show) {
  const box = make("div", {}, show(items.slice(0, most)));
  const unfold = () => fill(box, show(items));
  if (items.length > most) box.append(make("button", { onclick: unfold }, `Show all ${counted(items.length, noun)}`));
  return box;
}

/** A cell that a spreadsheet will neither split nor run as a formula. */
function inert(cell) {
  const text = String(cell ?? "").replace(/[\t\r\n]/g, " ");
  const safe = /^\s*([=@\uff1d\uff20\uff0b\uff0d]|[-+](?!(\d+\.?\d*)?$))/.test(text) ? `'${text}` : text;
  return safe.startsWith('"') ? `"${safe.replaceAll('"', '""')}"` : safe;
}

const asLines = (rows) => rows.map((cells) => cells.map(inert).join("\t") + "\n").join("");

function copyButton(name, items) {
  // The newer navigator.clipboard is absent from pages served over plain HTTP, as lab servers often are.
  const copy = ({ target }) => {
    const put = (event) => {
      event.clipboardData.setData("text/plain", asLines(items.map((item) => [item])));
      event.preventDefault();
    };
    document.addEventListener("copy", put);
    target.textContent = document.execCommand("copy") ? `Copied ${count(items.length)}` : "The browser refused";
    document.removeEventListener("copy", put);
    setTimeout(() => (target.textContent = name), 1500);
  };
  return make("button", { onclick: copy }, name);
}

function downloadButton(name, file, rows) {
  const download = () => {
    const href = URL.createObjectURL(new Blob([asLines(rows())], { type: "text/tab-separated-values" }));
    make("a", { href, download: file }).click();
  };
  return make("button", { onclick: download }, name);
}

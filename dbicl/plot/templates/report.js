"use strict";
// Labels are the user's text. They enter the page as text nodes, and never as markup.
const { labels, symbols, biclusters } = JSON.parse(document.getElementById("members").textContent);
const table = document.getElementById("summary");
const rows = [...table.tBodies[0].rows];
const sections = [...document.querySelectorAll("main > section")];
const box = document.getElementById("search");
const LISTED = 200;

const shortName = (feature) => symbols?.[feature] || labels[feature];
const fullName = (feature) =>
  shortName(feature) === labels[feature] ? labels[feature] : `${symbols[feature]} (${labels[feature]})`;

const featuresByName = new Map();
labels.forEach((label, feature) => {
  for (const name of [label, ...(symbols?.[feature] ?? "").split("///")]) {
    const key = name.trim().toLowerCase();
    if (!featuresByName.has(key)) featuresByName.set(key, []);
    featuresByName.get(key).push(feature);
  }
});

/** Write up to `most` features into `target`, the found ones first. Returns how many are left out. */
function list(target, features, found, nameOf, most) {
  const hits = features.filter((feature) => found.has(feature));
  const marked = hits.slice(0, most).map(nameOf);
  const plain = features.filter((feature) => !found.has(feature)).slice(0, most - marked.length).map(nameOf);
  target.replaceChildren();
  if (marked.length) target.appendChild(document.createElement("mark")).textContent = marked.join(", ");
  target.append((marked.length && plain.length ? ", " : "") + plain.join(", "));
  return features.length - marked.length - plain.length;
}

function listMembers(target, features, found) {
  const left = list(target, features, found, fullName, LISTED);
  if (!left) return;
  const button = document.createElement("button");
  button.textContent = `show ${left.toLocaleString("en")} more`;
  button.addEventListener("click", () => list(target, features, found, fullName, Infinity));
  target.append(" ", button);
}

/** The features of that name or, if there are none, those whose names start with it. */
function lookUp(word) {
  return (
    featuresByName.get(word) ??
    [...featuresByName].flatMap(([name, features]) => (name.startsWith(word) ? features : []))
  );
}

function search() {
  const query = box.value.trim().toLowerCase();
  const words = query && lookUp(query).length ? [query] : query.split(/[\s,;]+/).filter(Boolean);
  const found = new Set(words.flatMap(lookUp));
  let shown = 0;
  biclusters.forEach((sides, place) => {
    const members = sides.flat();
    const hidden = words.length > 0 && !members.some((feature) => found.has(feature));
    rows[place].hidden = sections[place].hidden = hidden;
    if (hidden) return;
    shown += 1;
    const cell = rows[place].querySelector(".some");
    if (list(cell, members, found, shortName, 3)) cell.append(", …");
    sections[place].querySelectorAll(".members").forEach((target, side) => listMembers(target, sides[side], found));
  });
  const absent = words.filter((word) => !lookUp(word).length);
  const partial = words.filter((word) => !featuresByName.has(word) && !absent.includes(word));
  document.getElementById("overview").hidden = words.length > 0;
  document.getElementById("status").textContent = [
    words.length ? `${shown} of ${rows.length} biclusters.` : "",
    partial.length ? `No exact match, so showing names that start with: ${partial.join(", ")}.` : "",
    absent.length ? `In no bicluster: ${absent.join(", ")}.` : "",
  ].join(" ").trim();
}

function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const cell of heading.parentElement.cells) cell.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const keys = rows.map((row) => parseFloat(row.cells[heading.cellIndex].dataset.key));
  // Empty cells go last in both directions.
  const compare = (a, b) => isNaN(keys[a]) - isNaN(keys[b]) || direction * (keys[a] - keys[b]) || a - b;
  for (const place of [...rows.keys()].sort(compare)) {
    table.tBodies[0].append(rows[place]);
    sections[place].parentElement.append(sections[place]);
  }
}

for (const button of table.querySelectorAll("th button")) {
  button.parentElement.addEventListener("click", () => sortBy(button.parentElement));
}
rows.forEach((row, place) =>
  row.addEventListener("click", () => {
    if (getSelection().isCollapsed) location.assign(`#${sections[place].id}`);
  }),
);
box.addEventListener("input", search);
search();

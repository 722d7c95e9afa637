// The address after # says what is shown: a page and a search. So links, bookmarks and Back all work.

const state = { page: "modules", query: "", choice: 0, readings: [], figures: [] };

function address(page, query = state.query, choice = state.choice) {
  const parameters = new URLSearchParams({ ...(query && { q: query }), ...(choice && { as: choice }) });
  return `#${page}${query ? `?${parameters}` : ""}`;
}

function readAddress() {
  const [page, parameters] = location.hash.slice(1).split(/\?(.*)/s);
  const asked = new URLSearchParams(parameters), query = (asked.get("q") ?? "").trim();
  if (query !== state.query) {
    state.readings = query ? readingsOf(query) : [];
    sorting = null;
  }
  const choice = +asked.get("as");
  Object.assign(state, { page: page || "modules", query, choice: state.readings[choice] ? choice : 0 });
  if (byId("search").value.trim() !== query) byId("search").value = query;
}

function showReadings(reading) {
  const page = state.page === "overview" ? "overview" : "modules";
  const chip = (each, choice) =>
    make("a", { href: address(page, state.query, choice), "aria-current": each === reading }, each.name, " ", faint(count(each.matches.size)));
  fill(
    byId("status"),
    state.readings.length > 1 && make("p", { class: "readings" }, state.readings.map(chip)),
    reading?.notes.length && make("p", {}, joined(reading.notes, " ")),
  );
}

async function render() {
  const reading = state.readings[state.choice], listed = listedModules(reading), figures = (state.figures = []);
  const id = state.page.match(/^module-(\d+)$/)?.[1], module = modules.find((each) => each.id === +id);
  const isFixed = ["run", "guide"].includes(state.page);
  for (const name of ["run", "guide"]) byId(`${name}-page`).hidden = state.page !== name;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.href = address(tab.dataset.page);
    tab.setAttribute("aria-current", tab.dataset.page === (id ? "modules" : state.page));
  }
  byId("tip").hidden = true;
  byId("status").hidden = isFixed || Boolean(module);
  byId("introduction").hidden = state.page !== "modules" || Boolean(reading);
  showReadings(reading);
  for (const figure of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(figure);
  const view = byId("view");
  if (isFixed) fill(view);
  else if (module) fill(view, modulePage(module, listed, reading, figures));
  else if (state.page === "overview") fill(view, overviewPage(listed, reading, figures));
  else fill(view, id && make("p", { class: "warning" }, `This report has no module ${id}.`), tablePage(listed, reading));
  await drawFigures();
}

async function drawFigures() {
  const { figures } = state;
  byId("view").setAttribute("aria-busy", true);
  for (const figure of figures) await figure();
  if (figures === state.figures) byId("view").setAttribute("aria-busy", false);
}

async function start() {
  await load();
  const box = byId("search");
  let tableScroll = 0, width = innerWidth, resizing;
  const follow = () => {
    const before = state.page;
    if (before === "modules") tableScroll = scrollY;
    readAddress();
    render();
    if (state.page !== before) scrollTo(0, state.page === "modules" ? tableScroll : 0);
  };
  const search = () => {
    // Typing in the table adds no step to the history, but leaving another page for it does.
    const page = state.page === "overview" ? "overview" : "modules";
    history[page === state.page ? "replaceState" : "pushState"](null, "", address(page, box.value.trim(), 0));
    follow();
    scrollTo(0, 0);
  };
  box.addEventListener("input", search);
  addEventListener("hashchange", follow);
  addEventListener("resize", () => {
    clearTimeout(resizing);
    resizing = setTimeout(() => {
      if (innerWidth !== width) drawFigures();
      width = innerWidth;
    }, 200);
  });
  history.scrollRestoration = "manual";
  follow();
}

start();

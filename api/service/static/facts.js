// One user's facts: the clocks, the chart, and the chosen fact beside them.

import { all } from "./api.js";
import { clockControls } from "./clocks.js";
import { card, count, empty, fill, h, loader, muted } from "./dom.js";
import { factDetail } from "./fact.js";
import { legend, timeline, topicOf } from "./timeline.js";
import { moment } from "./times.js";

/** `changed` is called when a clock moves or a fact is changed here. */
export function factsPanel(user_id, changed) {
  let shown = { ever: [], history: [], holding: new Set() };
  let selected = null;
  let timer;
  const plot = h("div", { class: "plot" });
  const summary = h("p", { class: "muted", "aria-live": "polite" });
  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter facts",
    oninput: draw,
  });
  const load = loader(plot);
  const clocks = clockControls(() => {
    clearTimeout(timer); // a drag asks once, when it pauses
    timer = setTimeout(() => (refresh(), changed()), 60);
  });
  const detail = factDetail(user_id, select, (id) => (select(id), refresh(), changed()));

  async function read() {
    const { known_at } = clocks.times;
    const [ever, then, holding] = await Promise.all([
      all("history", { user_id }),
      known_at && all("history", { user_id, known_at }),
      all("facts", { user_id, ...clocks.times }),
    ]);
    return { ever, history: then ?? ever, holding: new Set(holding.map((fact) => fact.id)) };
  }

  const refresh = () =>
    load(read, (result) => {
      shown = result;
      if (selected && !shown.ever.some((fact) => fact.id === selected)) select(null);
      clocks.span(shown.ever);
      summary.textContent = describe(shown.holding.size, clocks.times);
      draw();
    });

  function select(id) {
    selected = id;
    detail
      .show(id)
      .then(() => id && detail.element.firstChild.scrollIntoView({ block: "nearest" }));
    for (const bar of plot.querySelectorAll(".bar")) bar.ariaPressed = bar.dataset.id === id;
  }

  function draw() {
    const wanted = filter.value.toLowerCase();
    const facts = shown.history.filter((one) =>
      `${topicOf(one)} ${one.value}`.toLowerCase().includes(wanted),
    );
    if (!facts.length) return fill(plot, nothing(shown));
    const focused = plot.contains(document.activeElement) && document.activeElement.dataset.id;
    const at = clocks.times.valid_at ?? clocks.times.known_at;
    fill(plot, timeline({ ...shown, facts, at, selected, select, width: plot.clientWidth }));
    [...plot.querySelectorAll(".bar")].find((bar) => bar.dataset.id === focused)?.focus();
  }

  onWidth(plot, () => plot.querySelector("svg") && draw());
  refresh();
  const chart = card(
    "Facts",
    filter,
    clocks.element,
    plot,
    h("div", { class: "row spread" }, summary, legend()),
  );
  const element = h("div", { class: "facts" }, chart, detail.element);
  return { element, clocks: clocks.times, refresh, explainAgain: () => detail.show(selected) };
}

function describe(holding, { valid_at, known_at }) {
  const at = valid_at ?? known_at;
  const known = known_at ? `, as known on ${moment(known_at)}` : "";
  return `${count(holding, "fact")} true ${at ? `on ${moment(at)}` : "now"}${known}`;
}

function nothing({ ever, history }) {
  if (history.length) return empty("No fact matches the filter");
  if (ever.length) return empty("Nothing was known yet", muted("Move “Known at” forward."));
  return empty(
    "No facts",
    muted("Facts come from what a user says of themselves, such as where they live."),
  );
}

function onWidth(element, react) {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth && element.clientWidth !== width) requestAnimationFrame(react);
    width = element.clientWidth;
  }).observe(element);
}

// The controls for both clocks. A time is ISO text, which keeps its microseconds; null is now.

import { h } from "./dom.js";
import { iso } from "./times.js";

const VALID_STOPS = 200;

export function clockControls(changed) {
  const times = { valid_at: null, known_at: null };
  const setter = (name) => (time) => {
    times[name] = time;
    show();
    changed();
  };
  const valid = clock("Valid at", "what was true then", setter("valid_at"));
  const known = clock("Known at", "what had been recorded by then", setter("known_at"));

  function show() {
    valid.show(times.valid_at, times.known_at);
    known.show(times.known_at, null);
  }

  /** Valid time slides evenly. Known time comes in bursts, so it steps from record to record. */
  function span(history) {
    const now = Date.now();
    const first = history.reduce(
      (least, fact) => Math.min(least, Date.parse(fact.valid_from)),
      now,
    );
    const step = (now - first) / (VALID_STOPS - 1);
    valid.stops = Array.from({ length: VALID_STOPS }, (_, index) =>
      iso(first + (index - 1) * step),
    );
    const recorded = [...new Set(history.map((fact) => fact.recorded_at))].sort((a, b) =>
      sortable(a) < sortable(b) ? -1 : 1,
    );
    known.stops = recorded.length ? [iso(Date.parse(recorded[0]) - 1000), ...recorded] : [];
    show();
  }

  return { element: h("div", { class: "clocks" }, valid.element, known.element), times, span };
}

/** Fractions of a second come in several lengths. */
const sortable = (time) => time.slice(0, 19) + time.slice(20, -1).padEnd(6, "0");

function clock(name, meaning, set) {
  const slider = h("input", { type: "range", min: 0, "aria-label": `${name} slider` });
  const exact = h("input", {
    type: "datetime-local",
    step: 1,
    max: "9999-12-31T23:59:59",
    "aria-label": name,
  });
  const reset = h(
    "button",
    { "aria-label": `Reset ${name.toLowerCase()}`, onclick: () => set(null) },
    "Reset",
  );
  const self = { stops: [] };
  slider.addEventListener("input", () => set(self.stops[slider.value] ?? null));
  exact.addEventListener(
    "change",
    () => exact.validity.valid && set(exact.value ? iso(`${exact.value}Z`) : null),
  );

  self.show = (time, fallback) => {
    const shown = time ?? fallback;
    const reached = shown && self.stops.findLastIndex((stop) => sortable(stop) <= sortable(shown));
    slider.max = self.stops.length;
    slider.value = shown ? reached : self.stops.length;
    slider.setAttribute("aria-valuetext", shown ?? "now");
    if (document.activeElement !== exact) exact.value = (shown ?? iso(Date.now())).slice(0, 19);
    exact.classList.toggle("muted", time === null);
    reset.disabled = time === null;
  };
  self.element = h(
    "div",
    { class: "clock" },
    h("p", {}, h("b", {}, name), " ", h("span", { class: "muted" }, meaning)),
    slider,
    h("div", { class: "row" }, exact, h("span", { class: "muted" }, "UTC"), reset),
  );
  return self;
}

// The chart: valid time runs across, with a row for each attribute and a bar for each value.

import { h, svg } from "./dom.js";
import { day, ticks } from "./times.js";

const [AXIS, BAR, LANE, PAD, SHORTEST, NAMES] = [26, 24, 29, 6, 12, 136];
const pen = document.createElement("canvas").getContext("2d");

export const neverHeld = (fact) =>
  fact.valid_to === fact.valid_from && !["superseded", "ended"].includes(fact.ended);

export const topicOf = (fact) =>
  (fact.about === "user" ? "" : `${fact.about}: `) + fact.attribute.replaceAll("_", " ");

export const legend = () =>
  h(
    "ul",
    { class: "legend row", "aria-label": "Legend" },
    Object.entries({
      holds: "true then",
      pinned: "pinned",
      past: "superseded or not yet true",
      wrong: "corrected or retracted",
    }).map(([kind, text]) => h("li", { class: kind }, text)),
  );

/** `ever` fixes the scale, so that bars stay put while the clocks move. */
export function timeline({ facts, ever, holding, at, selected, select, width }) {
  pen.font = `600 12.5px ${getComputedStyle(document.body).fontFamily}`;
  const narrow = width < 520; // names go above their bars
  const scale = scaleOf(ever, narrow ? 0 : NAMES, width - 2);
  const rows = [];
  let y = AXIS;
  for (const [topic, own] of topics(facts)) {
    const top = y + PAD + (narrow ? 20 : 0);
    const placed = lanes(own.map((fact) => place(fact, scale)));
    rows.push(
      svg(
        "g",
        { role: "group", "aria-label": topic },
        svg("line", { class: "rule", x1: 0, x2: width, y1: y, y2: y }),
        svg(
          "text",
          { class: "topic", x: 0, y: y + PAD + (narrow ? 8 : BAR / 2) },
          svg("title", {}, topic),
          fit(topic, narrow ? width : NAMES - 8),
        ),
        placed.bars.map((one) => bar(one, top + one.lane * LANE, { holding, selected, select })),
      ),
    );
    y = top + placed.count * LANE + PAD - (LANE - BAR);
  }
  const cursor = scale.x(at ? Date.parse(at) : Date.now());
  return svg(
    "svg",
    { class: "timeline", width, height: y + 2, role: "group", "aria-label": "Timeline" },
    axis(scale, y),
    svg("path", {
      class: "cursor",
      d: `M${cursor} ${AXIS}V${y}M${cursor - 4} ${AXIS - 6}h8l-4 6z`,
    }),
    rows,
  );
}

function topics(facts) {
  const found = new Map();
  for (const fact of facts) {
    if (!found.has(topicOf(fact))) found.set(topicOf(fact), []);
    found.get(topicOf(fact)).push(fact);
  }
  return found;
}

/** There is room past the last start, so that a fact stated a moment ago has a bar to see. */
function scaleOf(facts, left, right) {
  const starts = facts.map((fact) => Date.parse(fact.valid_from));
  const last = starts.reduce((a, b) => Math.max(a, b), Date.now());
  const first = starts.reduce((a, b) => Math.min(a, b), last - 300_000);
  const [start, end] = [first - (last - first) * 0.02, last + (last - first) * 0.2];
  const x = (time) =>
    left + Math.min(1, Math.max(0, (time - start) / (end - start))) * (right - left);
  return { start, end, left, right, x };
}

function axis({ start, end, left, right, x }, bottom) {
  const marks = ticks(start, end, Math.max(2, (right - left) / 72));
  return svg(
    "g",
    { "aria-hidden": "true" },
    marks.map(({ time, label }) => [
      svg("line", { class: "rule", x1: x(time), x2: x(time), y1: AXIS - 4, y2: bottom }),
      svg("text", { class: "tick", x: Math.min(right - 28, Math.max(28, x(time))), y: 10 }, label),
    ]),
  );
}

/** The label goes inside a bar that has room, and otherwise on the side that has more. */
function place(fact, { x, left, right }) {
  const from = x(Date.parse(fact.valid_from));
  const to = fact.valid_to ? Math.max(from + SHORTEST, x(Date.parse(fact.valid_to))) : right;
  const text = (fact.pinned ? "★ " : "") + fact.value;
  const room = { inside: to - from - 18, after: right - to - 6, before: from - left - 6 };
  const side =
    room.inside >= Math.min(widthOf(text), 180) || room.inside >= Math.max(room.after, room.before)
      ? "inside"
      : room.after >= Math.min(widthOf(text), room.before)
        ? "after"
        : "before";
  const label = fit(text, room[side]);
  const at = { inside: from + 9, after: to + 6, before: from - 6 - widthOf(label) }[side];
  const reach = side === "after" ? at + widthOf(label) + 8 : to;
  return { fact, from, to, label, at, side, first: Math.min(from, at), reach };
}

function lanes(placed) {
  const ends = [];
  const bars = placed.map((one) => {
    const free = ends.findIndex((end) => end <= one.first + 0.5);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = one.reach;
    return { ...one, lane };
  });
  return { bars, count: ends.length };
}

function bar({ fact, from, to, label, at, side, first, reach }, y, { holding, selected, select }) {
  const kind = neverHeld(fact)
    ? "wrong"
    : !holding.has(fact.id)
      ? "past"
      : fact.pinned
        ? "pinned"
        : "holds";
  const notes = [period(fact), fact.ended, fact.pinned && "pinned"].filter(Boolean);
  const name = `${fact.value}: ${notes.join(", ")}`;
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    select(fact.id);
  };
  return svg(
    "g",
    {
      class: `bar ${kind} ${side}`,
      role: "button",
      tabindex: 0,
      "data-id": fact.id,
      "aria-label": name,
      "aria-pressed": String(fact.id === selected),
      onclick: () => select(fact.id),
      onkeydown,
    },
    svg("title", {}, name),
    svg("rect", { class: "target", x: first, y, width: reach - first, height: BAR }),
    svg("rect", { class: "shape", x: from + 1, y, width: to - from - 2, height: BAR, rx: 5 }),
    svg("text", { x: at, y: y + BAR / 2 }, label),
  );
}

export function period(fact) {
  if (neverHeld(fact)) return "never true";
  return fact.valid_to
    ? `${day(fact.valid_from)} to ${day(fact.valid_to)}`
    : `since ${day(fact.valid_from)}`;
}

const widthOf = (text) => pen.measureText(text).width;

function fit(text, room) {
  if (widthOf(text) <= room) return text;
  const letters = [...text].slice(0, Math.max(1, room / 3));
  while (letters.length > 1 && widthOf(`${letters.join("")}…`) > room) letters.pop();
  return `${letters.join("")}…`;
}

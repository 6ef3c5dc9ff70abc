// The Pipeline section: this tenant's counts, failed turns and erasures.

import { action, toast } from "./actions.js";
import { call, can, needs } from "./api.js";
import { card, count, fill, h, loader, muted, problem, table } from "./dom.js";
import { progress, watchReceipt } from "./erasure.js";
import { moment } from "./times.js";

// The label, and the tone that it takes above zero.
const TILES = {
  turns: ["Turns"],
  users: ["Users"],
  pending: ["Pending turns", "warn"],
  failed: ["Failed turns", "bad"],
  lag: ["Lag in records", "warn"],
  rejected: ["Rejected inputs"],
  refused: ["Refused claims"],
  open_erasures: ["Open erasures", "warn"],
  input_tokens: ["Model tokens in"],
  output_tokens: ["Model tokens out"],
};
const LATEST = 20;

export function health(status) {
  if (status.error) return ["Unreachable", "bad"];
  if (status.stopped) return ["Stopped", "bad"];
  if (status.failed) return [`${status.failed} failed`, "bad"];
  return status.pending ? [`${status.pending} pending`, "warn"] : ["Healthy", "good"];
}

export function pipelineView() {
  const alert = problem("");
  const tiles = h("dl", { class: "tiles" });
  const failures = listing(
    "select user_id, id, failure from turns where status = 'failed' order by recorded_at desc",
    ["User", "Turn", "Cause"],
    (row) => [row.user_id, row.id, row.failure],
  );
  const erasures = listing(
    "select * from erasures order by complete, requested_at desc",
    ["Receipt", "Scope", "Requested", "Records", "State"],
    (row) => [
      h("button", { class: "link", onclick: () => watchReceipt(row.id) }, row.id.slice(0, 12)),
      row.scope,
      moment(row.requested_at),
      row.records,
      progress(row.complete),
    ],
  );
  const retry = async () => toast(`Retrying ${count(await call("retry"), "turn")}.`);
  let seen = {};

  function onStatus(status) {
    const trouble = status.error ?? (status.stopped ? `Work is stopped: ${status.stopped}` : "");
    if (alert.textContent !== trouble) alert.textContent = trouble;
    if (status.error) return;
    fill(
      tiles,
      Object.entries(TILES).map(([name, [label, tone]]) =>
        h(
          "div",
          { class: `card ${(status[name] && tone) || ""}`, role: "group", "aria-label": label },
          h("dt", {}, label),
          h("dd", {}, status[name].toLocaleString("en")),
        ),
      ),
    );
    if (status.failed !== seen.failed) failures.refresh();
    if (status.open_erasures !== seen.open_erasures || status.turns < seen.turns)
      erasures.refresh();
    seen = status;
  }

  const element = h(
    "div",
    { class: "page single stack" },
    h("h1", {}, "Pipeline"),
    alert,
    tiles,
    card("Latest failures", action("Retry and resume", "admin", retry), failures.element),
    card("Latest erasures", null, erasures.element),
  );
  return { element, onStatus };
}

function listing(query, headings, cells) {
  const element = h("div", {}, muted(can("analyse") ? "Loading…" : needs("analyse")));
  const load = loader(element);
  const refresh = () =>
    can("analyse") &&
    load(
      () => call("sql", { query: `${query} limit ${LATEST}` }),
      (rows) => fill(element, rows.length ? table(headings, rows.map(cells)) : muted("None.")),
    );
  return { element, refresh };
}

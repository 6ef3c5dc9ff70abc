// Forgetting, and the receipt that follows it.

import { ask, openDialog } from "./actions.js";
import { call } from "./api.js";
import { field, fill, h, loader, muted, pairs, table, tag } from "./dom.js";
import { moment } from "./times.js";

const POLL_MS = 500;

/** With `typed`, the word "forget" must be typed first. */
export function confirmForget({ title, what, target, typed = false, done }) {
  ask({
    title,
    verb: "Forget",
    danger: true,
    body: [
      pairs([["User", target.user_id]]),
      h("p", {}, what, " This cannot be undone."),
      typed &&
        field(
          "Type “forget” to confirm",
          h("input", { required: true, pattern: "[Ff]orget", autocomplete: "off" }),
        ),
    ],
    submit: () => call("forget", target),
    done(receipt) {
      done();
      watchReceipt(receipt.id);
    },
  });
}

export function watchReceipt(receipt_id) {
  const body = h("div", { class: "stack", "aria-live": "polite" });
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const dialog = openDialog("Erasure receipt", body, h("div", { class: "row end" }, close));
  const load = loader(body);

  async function poll() {
    let complete = false;
    await load(
      () => call("receipt", { receipt_id }),
      (receipt) => {
        complete = receipt.complete;
        const next = h("div", {}, details(receipt));
        if (next.textContent !== body.textContent) fill(body, [...next.children]); // keeps a selection
      },
    );
    if (!complete && dialog.open) setTimeout(poll, POLL_MS);
  }
  poll();
}

export const progress = (complete) =>
  complete ? tag("complete", "good") : tag("in progress", "warn");

function details({ id, scope, requested_at, complete, stores, records, note }) {
  const states = Object.entries(stores);
  const value = states.filter(([, state]) => state !== "pending").length;
  return [
    h(
      "div",
      { class: "row spread" },
      h("p", {}, "Already gone from every read."),
      progress(complete),
    ),
    h("progress", { value, max: states.length, "aria-label": "Stores done" }),
    table(
      ["Store", "State"],
      states.map(([store, state]) => [
        store,
        tag(state, ["pending", "retired"].includes(state) ? "warn" : "good"),
      ]),
    ),
    pairs([
      ["Receipt", h("code", {}, id)],
      ["Scope", scope],
      ["Requested", moment(requested_at)],
      ["Records", records],
    ]),
    muted(note),
  ];
}

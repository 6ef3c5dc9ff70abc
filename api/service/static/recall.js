// A query, with the hits and the context that an agent would get for it.

import { call } from "./api.js";
import { card, count, fill, form, h, loader, muted, tag } from "./dom.js";
import { day } from "./times.js";

export function recallPanel(user_id, clocks) {
  let asked = null;
  const results = h("div", { class: "recall" });
  const load = loader(results);

  function refresh() {
    if (!asked) return;
    const { query, budget } = asked;
    const common = { user_id, query, ...clocks };
    load(
      () =>
        Promise.all([
          call("search", common),
          call("context", { ...common, budget: Number(budget) }),
        ]),
      ([hits, context]) => fill(results, hitList(hits), contextBox(context, Number(budget))),
    );
  }

  const question = form(
    { class: "row" },
    (values) => ((asked = values), refresh()),
    h("input", {
      name: "query",
      class: "grow",
      "aria-label": "Query",
      placeholder: "Where should we meet?",
      required: true,
    }),
    h(
      "label",
      { class: "row muted" },
      "Token budget",
      h("input", {
        name: "budget",
        type: "number",
        min: 0,
        max: 10_000_000,
        value: 2000,
        required: true,
      }),
    ),
    h("button", { class: "primary" }, "Recall"),
  );
  return { element: card("Try a query", muted("Follows both clocks"), question, results), refresh };
}

const hitList = (hits) =>
  h(
    "section",
    { class: "stack tight", "aria-label": "Search hits" },
    h("h3", {}, count(hits.length, "search hit")),
    h(
      "ol",
      { class: "hits" },
      hits.map((hit) =>
        h(
          "li",
          {},
          h("p", { class: "said" }, hit.text),
          h(
            "p",
            { class: "row muted" },
            tag(hit.kind),
            hit.outdated && tag("outdated", "warn"),
            [hit.speaker, day(hit.timestamp), `score ${hit.score.toFixed(2)}`]
              .filter(Boolean)
              .join(" · "),
          ),
        ),
      ),
    ),
  );

const contextBox = (context, budget) =>
  h(
    "section",
    { class: "stack tight", "aria-label": "Context" },
    h(
      "div",
      { class: "row spread" },
      h("h3", {}, "Context"),
      muted(`${context.tokens.toLocaleString("en")} of ${count(budget, "token")}`),
    ),
    context.text ? h("pre", { tabindex: 0 }, context.text) : muted("The context is empty."),
    context.cold_start &&
      muted(`A cold start. The agent might ask: ${context.questions.join(" ")}`),
  );

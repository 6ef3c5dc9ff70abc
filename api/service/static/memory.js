// The Memory section: the users, and one user's page.

import { action, ask, toast } from "./actions.js";
import { call, can } from "./api.js";
import { empty, field, fill, h, muted } from "./dom.js";
import { confirmForget } from "./erasure.js";
import { factsPanel } from "./facts.js";
import { recallPanel } from "./recall.js";
import { userPicker } from "./users.js";

export function memoryView() {
  const content = h("div", { class: "page stack" });
  const picker = userPicker(open);
  let page = null;
  let seen = null;

  function open(user) {
    // Not in the URL: the browser's history would outlive an erasure.
    sessionStorage.setItem("user", user);
    picker.mark(user);
    page = userPage(user, { added, erased });
    fill(content, page.element);
  }

  async function start() {
    await picker.reload();
    const user = sessionStorage.getItem("user") ?? picker.first();
    if (page) return;
    if (user === undefined) fill(content, welcome(added));
    else open(user);
  }

  function added(user) {
    picker.reload();
    open(user);
  }

  function erased() {
    sessionStorage.removeItem("user");
    page = null;
    fill(content);
    start();
  }

  /** Turns added or erased elsewhere show without a reload. */
  function onStatus(status) {
    if (status.error) return;
    if (seen && status.users !== seen.users) start();
    if (seen && (status.turns !== seen.turns || status.pending !== seen.pending)) page?.refresh();
    if (seen && status.turns < seen.turns) page?.dropErased();
    seen = status;
  }

  start();
  return { element: h("div", { class: "memory" }, picker.element, content), onStatus };
}

function userPage(user, { added, erased }) {
  const facts = factsPanel(user, () => recall.refresh());
  const recall = recallPanel(user, facts.clocks);
  const forget = () =>
    confirmForget({
      title: "Forget this user",
      what: "All of their turns, facts and summaries will be erased, from the past too.",
      target: { user_id: user },
      typed: true,
      done: erased,
    });
  const heading = h(
    "div",
    { class: "row spread" },
    h("h1", {}, user),
    h(
      "div",
      { class: "row" },
      action("Add a turn", "write", () => addTurn(user, added)),
      action("Forget user", "write", forget, "danger"),
    ),
  );
  const dropErased = () => Promise.all([recall.refresh(), facts.explainAgain()]);
  return { element: [heading, facts.element, recall.element], refresh: facts.refresh, dropErased };
}

function welcome(added) {
  const add = action("Add a turn", "write", () => addTurn("", added), "primary");
  return h(
    "div",
    { class: "card" },
    can("analyse")
      ? empty(
          "No memory yet",
          muted("Say something as a user and see the facts in it, or import past conversations."),
          add,
          h("pre", {}, "turnlog import conversations.jsonl"),
        )
      : empty("Open a user", muted("Type their id to see what is remembered of them."), add),
  );
}

function addTurn(user, added) {
  const placeholder = "I moved to Lisbon in May.";
  ask({
    title: "Add a turn",
    verb: "Add",
    body: [
      field("User id", h("input", { name: "user_id", value: user, required: true })),
      field(
        "What they said",
        h("textarea", {
          name: "content",
          rows: 3,
          placeholder,
          required: true,
          autofocus: user !== "",
        }),
      ),
      field("When, in UTC (empty means now)", h("input", { name: "when", type: "datetime-local" })),
    ],
    async submit({ user_id, content, when }) {
      // An input drops line breaks, which an id may hold.
      const id = user_id === user.replace(/[\r\n]/g, "") ? user : user_id;
      const turn = { user_id: id, role: "user", content, timestamp: when || undefined };
      const { unprocessed } = await call("turns?wait=true", turn);
      if (unprocessed) toast(`Stored, but not processed yet: ${unprocessed}`, "warn");
      return id;
    },
    done: added,
  });
}

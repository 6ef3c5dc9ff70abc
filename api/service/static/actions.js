// Buttons that need a right, dialogs and notices.

import { can, needs } from "./api.js";
import { form, h, problem } from "./dom.js";

export function toast(text, tone = "") {
  const element = h("p", { class: `toast ${tone}` }, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), tone ? 9000 : 4000);
}

/** It is disabled, with the reason, if the key lacks the right. A second click is ignored. */
export function action(label, right, run, kind = "") {
  let running = false;
  const onclick = async () => {
    if (running) return;
    running = true;
    try {
      await run();
    } catch (error) {
      toast(error.message, "bad");
    }
    running = false;
  };
  const barred = !can(right);
  return h(
    "button",
    { class: kind, disabled: barred, title: barred && needs(right), onclick },
    label,
  );
}

export function openDialog(title, ...body) {
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("div", { class: "stack" }, h("h2", {}, title), body),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Stays open, showing the error, until `submit` succeeds. Then `done` gets its result. */
export function ask({ title, body, verb, danger = false, submit, done }) {
  const error = problem("");
  const confirm = h("button", { class: danger ? "danger solid" : "primary" }, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const send = async (values) => {
    confirm.disabled = true;
    try {
      const result = await submit(values);
      dialog.close();
      done(result);
    } catch (failure) {
      error.textContent = failure.message;
      confirm.disabled = false;
    }
  };
  const dialog = openDialog(
    title,
    form({ class: "stack" }, send, body, error, h("div", { class: "row end" }, cancel, confirm)),
  );
}

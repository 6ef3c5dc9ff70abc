// Signing in, and the choice of section.

import { call, session, signIn, signOut } from "./api.js";
import { fill } from "./dom.js";
import { memoryView } from "./memory.js";
import { health, pipelineView } from "./pipeline.js";
import { reviewView } from "./reviews.js";

const VIEWS = { "#memory": memoryView, "#review": reviewView, "#pipeline": pipelineView };
const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);

/** `element`, and optionally `onStatus`, which hears each poll. */
let view;

function route() {
  const name = location.hash in VIEWS ? location.hash : "#memory";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === name ? "page" : null;
  }
  view = VIEWS[name]();
  fill(byId("view"), view.element);
  poll();
}

let timer;

async function poll() {
  const status = await call("status").catch((error) => ({ error: error.message }));
  const [text, tone] = health(status);
  Object.assign(byId("health"), { textContent: text, className: `tag ${tone}` });
  view.onStatus?.(status);
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(poll, POLL_MS);
}

async function enter(key) {
  try {
    await signIn(key);
  } catch (error) {
    return askForKey(error.status === 401 ? "That key is unknown or revoked." : error.message);
  }
  byId("sign-in").remove();
  byId("app").hidden = false;
  byId("identity").textContent = `${session.tenant} · ${session.role}`;
  byId("sign-out").addEventListener("click", () => signOut());
  addEventListener("hashchange", route);
  document.addEventListener("visibilitychange", poll);
  route();
}

function askForKey(reason) {
  byId("sign-in").hidden = false;
  signInForm.querySelector(".problem").textContent = reason;
  signInForm.querySelector("button").disabled = false;
  signInForm.elements.key.focus();
}

const signInForm = byId("sign-in").querySelector("form");
signInForm.addEventListener("submit", (event) => {
  event.preventDefault();
  signInForm.querySelector("button").disabled = true;
  enter(signInForm.elements.key.value.trim());
});

if (sessionStorage.getItem("key")) enter(sessionStorage.getItem("key"));
else askForKey(sessionStorage.getItem("reason"));
sessionStorage.removeItem("reason");

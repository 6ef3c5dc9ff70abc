// The list of users. A key that cannot list them can still open one by id.

import { can, needs, pages } from "./api.js";
import { count, fill, form, h, loader, muted } from "./dom.js";

const PAGE = 20;

export function userPicker(choose) {
  let users = [];
  let chosen = null;
  let page = 0;
  const label = can("analyse") ? "Find a user" : "User id";
  const filter = h("input", { type: "search", placeholder: label, "aria-label": label });
  const results = h("div", { class: "stack" });
  const load = loader(results);
  const matches = () => users.filter((id) => id.toLowerCase().includes(filter.value.toLowerCase()));

  function draw() {
    if (!can("analyse")) {
      return fill(
        results,
        muted("Type an id and press Enter. ", needs("analyse", "Listing users")),
      );
    }
    const found = matches();
    page = Math.max(0, Math.min(page, Math.ceil(found.length / PAGE) - 1));
    const focused = results.contains(document.activeElement) && document.activeElement.name;
    fill(
      results,
      h("ul", {}, found.slice(page * PAGE, (page + 1) * PAGE).map(item)),
      found.length > PAGE ? pager(found.length) : muted(count(found.length, "user")),
    );
    [...results.querySelectorAll("button")].find((one) => one.name === focused)?.focus();
  }

  const item = (id) =>
    h(
      "li",
      {},
      h(
        "button",
        {
          name: `user ${id}`,
          title: id,
          "aria-current": id === chosen && "true",
          onclick: () => choose(id),
        },
        id,
      ),
    );

  function pager(total) {
    const turn = (name, sign, step, disabled) =>
      h(
        "button",
        {
          name,
          "aria-label": name,
          class: "quiet",
          disabled,
          onclick: () => ((page += step), draw()),
        },
        sign,
      );
    const last = Math.min(total, (page + 1) * PAGE);
    return h(
      "div",
      { class: "row spread" },
      turn("Previous users", "‹", -1, page === 0),
      muted(`${page * PAGE + 1}–${last} of ${total.toLocaleString("en")}`),
      turn("Next users", "›", 1, last === total),
    );
  }

  async function list() {
    const found = [];
    if (!can("analyse")) return found;
    const first = users.length === 0;
    for await (const some of pages("users")) {
      found.push(...some);
      if (first) show(found);
    }
    return found;
  }

  function show(found) {
    users = found;
    draw();
  }

  function open() {
    const id = users.includes(filter.value) ? filter.value : (matches()[0] ?? filter.value);
    if (id) choose(id);
  }

  filter.addEventListener("input", () => ((page = 0), draw()));
  return {
    element: h(
      "aside",
      { class: "users stack", "aria-label": "Users" },
      form({}, open, filter),
      results,
    ),
    reload: () => load(list, show),
    first: () => users[0],
    mark: (id) => ((chosen = id), draw()),
  };
}

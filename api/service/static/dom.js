// Elements are built here alone. A string child becomes a text node, so it is never markup.

export const h = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

const present = (value) => value !== false && value !== null && value !== undefined;

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(present)) element.append(child);
  return element;
}

export const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);

export const muted = (...text) => h("p", { class: "muted" }, text);

export const problem = (text) => h("p", { class: "problem", role: "alert" }, text);

export const empty = (title, ...rest) => h("div", { class: "empty" }, h("h3", {}, title), rest);

export const field = (label, control) => h("label", { class: "field" }, label, control);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const card = (title, extra, ...body) =>
  h(
    "section",
    { class: "card stack", "aria-label": title },
    h("div", { class: "row spread" }, h("h2", {}, title), extra),
    body,
  );

export const pairs = (entries) =>
  h(
    "dl",
    {},
    entries.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

export const table = (headings, rows) =>
  h(
    "div",
    { class: "scroll" },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          headings.map((one) => h("th", { scope: "col" }, one)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((row) =>
          h(
            "tr",
            {},
            row.map((one) => h("td", {}, one)),
          ),
        ),
      ),
    ),
  );

export function form(attributes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  };
  return h("form", { ...attributes, onsubmit }, children);
}

/** Shows what `load` gives, or its error. A slow answer never replaces that of a later call. */
export function loader(element) {
  let latest = 0;
  return async (load, show) => {
    const own = ++latest;
    element.setAttribute("aria-busy", "true");
    try {
      const result = await load();
      if (own === latest) show(result);
    } catch (error) {
      if (own === latest) fill(element, problem(error.message));
    }
    if (own === latest) element.removeAttribute("aria-busy");
  };
}

// The API reference, drawn from the OpenAPI document, with a form to try each call.

import { field, fill, form, h, loader, muted, table, tag } from "./dom.js";
import { notesOn, schemaReader } from "./schema.js";

const [list, filter, key] = ["operations", "filter", "key"].map((id) =>
  document.getElementById(id),
);
const schemaOf = (part) => part?.content["application/json"]?.schema;

function operation(path, method, spec, reader) {
  const body = schemaOf(spec.requestBody);
  const result = schemaOf(spec.responses[200]);
  const row = (name, schema, required) => [
    [h("code", {}, name), required && " *"],
    reader.typeOf(schema),
    notesOn(schema),
  ];
  const objects = (schema, marked) =>
    [...reader.objects(schema)].map(([name, { properties, required }]) =>
      table(
        [name, "Type", "Notes"],
        Object.entries(properties).map(([one, inner]) =>
          row(one, inner, marked && required?.includes(one)),
        ),
      ),
    );
  const returns = result
    ? result.properties
      ? "object"
      : reader.typeOf(result)
    : Object.keys(spec.responses[200].content).join(", ");
  return h(
    "details",
    {},
    h(
      "summary",
      {},
      tag(method.toUpperCase(), method === "post" ? "good" : ""),
      h("code", {}, path),
      h("span", { class: "muted" }, spec.summary),
    ),
    h(
      "div",
      { class: "operation" },
      h(
        "div",
        { class: "stack" },
        muted(spec.description),
        body && [h("h3", {}, "Body (* is required)"), objects(body, true)],
        spec.parameters.length > 0 &&
          table(
            ["Query string", "Type", "Notes"],
            spec.parameters.map((one) => row(one.name, one.schema)),
          ),
        h("h3", {}, `Returns: ${returns}`),
        result && objects(result, false),
      ),
      trial(path, method, spec, body && reader.example(body)),
    ),
  );
}

function trial(path, method, spec, example) {
  const answer = h("div", { class: "stack tight", "aria-live": "polite" });
  const load = loader(answer);

  async function send({ body, ...options }) {
    const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
    const headers = {
      Authorization: `Bearer ${key.value.trim()}`,
      "Content-Type": "application/json",
    };
    const reply = await fetch(`.${path}?${query}`, { method, headers, body });
    return [
      h("p", {}, tag(`Status ${reply.status}`, reply.ok ? "good" : "bad")),
      await shown(reply),
    ];
  }

  return form(
    { class: "stack" },
    (values) =>
      load(
        () => send(values),
        (parts) => fill(answer, parts),
      ),
    h("h3", {}, "Try it"),
    example &&
      field(
        "Body",
        h(
          "textarea",
          { name: "body", rows: 6, spellcheck: "false" },
          JSON.stringify(example, null, 2),
        ),
      ),
    h("div", { class: "row" }, spec.parameters.map(option)),
    h(
      "div",
      { class: "row" },
      h("button", { class: "primary" }, "Send"),
      muted("This is a real call."),
    ),
    answer,
  );
}

function option({ name, schema }) {
  const choices = schema.type === "boolean" ? ["false", "true"] : schema.enum;
  return field(
    name,
    choices
      ? h(
          "select",
          { name },
          choices.map((one) => h("option", {}, one)),
        )
      : h("input", { name, size: 6, placeholder: schema.default }),
  );
}

async function shown(reply) {
  const type = reply.headers.get("Content-Type") ?? "";
  if (type.includes("json")) return h("pre", {}, JSON.stringify(await reply.json(), null, 2));
  if (type.startsWith("text/")) return h("pre", {}, await reply.text());
  const href = URL.createObjectURL(await reply.blob());
  return h(
    "a",
    { href, download: type.includes("parquet") ? "rows.parquet" : "rows.arrows" },
    "Download",
  );
}

key.value = sessionStorage.getItem("key") ?? "";
filter.addEventListener("input", () => {
  for (const one of list.querySelectorAll("details")) {
    one.hidden = !one.firstChild.textContent.toLowerCase().includes(filter.value.toLowerCase());
  }
});
loader(list)(
  async () => (await fetch("openapi.json")).json(),
  ({ paths, components }) => {
    const reader = schemaReader(components.schemas);
    fill(
      list,
      Object.entries(paths).map(([path, methods]) =>
        Object.entries(methods).map(([method, spec]) => operation(path, method, spec, reader)),
      ),
    );
  },
);

// Reading the JSON Schemas of an OpenAPI document.

export function schemaReader(definitions) {
  const nameOf = (schema) => schema.$ref.split("/").pop();
  const resolve = (schema) => (schema.$ref ? definitions[nameOf(schema)] : schema);

  function typeOf(schema) {
    if (schema.$ref) return nameOf(schema);
    if (schema.enum) return schema.enum.map((one) => JSON.stringify(one)).join(" | ");
    if ("const" in schema) return JSON.stringify(schema.const);
    if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
    if (schema.type === "array") return `list of ${typeOf(schema.items ?? {})}`;
    return schema.format ?? [schema.type ?? "any"].flat().join(" | ");
  }

  /** Each kind of object that a schema reaches, by name. */
  function objects(schema, found = new Map()) {
    const own = resolve(schema);
    if (own.properties) {
      const name = schema.$ref ? nameOf(schema) : "Fields";
      if (found.has(name)) return found;
      found.set(name, own);
    }
    const inner = own.properties ? Object.values(own.properties) : (own.anyOf ?? [own.items]);
    for (const one of inner.filter(Boolean)) objects(one, found);
    return found;
  }

  /** The least that a call needs. Ids are left empty, so that sending it as it is erases nothing. */
  function example(schema) {
    const own = resolve(schema);
    if (own.properties) {
      const names = [...(own.required ?? []), ...(own.anyOf?.[0].required ?? [])];
      return Object.fromEntries(names.map((name) => [name, example(own.properties[name])]));
    }
    if (own.anyOf) return example(own.anyOf[0]);
    if (own.enum) return own.enum.includes("user") ? "user" : own.enum[0];
    if (own.format === "date-time") return new Date().toISOString();
    return { boolean: false, integer: 0, number: 0, array: [] }[own.type] ?? "";
  }

  return { typeOf, objects, example };
}

export function notesOn(schema) {
  const own = { ...schema.anyOf?.[0], ...schema };
  return [
    own.description,
    (own.default ?? null) !== null && `Default ${JSON.stringify(own.default)}.`,
    "minimum" in own && `At least ${own.minimum}.`,
    "maximum" in own && `At most ${own.maximum}.`,
    "maxLength" in own && `Up to ${own.maxLength} characters.`,
  ]
    .filter(Boolean)
    .join(" ");
}

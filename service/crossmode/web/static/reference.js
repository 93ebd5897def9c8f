// The API reference, drawn from the OpenAPI description.

import { fill, h, prose } from "./dom.js";
import { description, referenceName } from "./openapi.js";
import { card, heading } from "./parts/page.js";
import { table } from "./parts/table.js";
import { labelOf } from "./words.js";

const BOUNDS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };

const joined = (items, separator) => items.flatMap((item, at) => (at ? [separator, item] : [item]));
const paragraphs = (text) =>
  (text ?? "")
    .replaceAll("**", "")
    .split("\n\n")
    .map((part) => part && h("p", prose(part)));

function typeOf(schema) {
  const name = referenceName(schema);
  if (name) return h("a", { href: `#${name}` }, name);
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return joined(choices.map(typeOf), " | ");
  const values = schema.enum ?? (schema.const && [schema.const]);
  if (values)
    return joined(
      values.map((value) => h("code", JSON.stringify(value))),
      " | ",
    );
  if (schema.items) return ["[", typeOf(schema.items), ", …]"];
  if (schema.additionalProperties?.constructor === Object) {
    return ["{name: ", typeOf(schema.additionalProperties), "}"];
  }
  const bounds = Object.keys(BOUNDS).filter((bound) => bound in schema && schema[bound] < 1e15);
  const type = schema.format === "binary" ? "file" : (schema.type ?? "any");
  return [type, bounds.map((bound) => ` ${BOUNDS[bound]} ${schema[bound]}`).join(",")];
}

function fieldTable(name, fields) {
  const row = (each) => [
    [h("code", each.name), h("span.muted", each.in && ` ${each.in}`, each.required && " required")],
    h("span", typeOf(each.schema)),
    h(
      "span",
      prose(each.description ?? each.schema.description),
      each.schema.default !== undefined && [
        " Default: ",
        h("code", JSON.stringify(each.schema.default)),
      ],
    ),
  ];
  return fields.length > 0 && table(name, ["Name", "Type", "Meaning"], fields.map(row));
}

function shape(name, schema) {
  if (!schema.properties) return h("p", typeOf(schema));
  const described = ([key, own]) => ({
    name: key,
    schema: own,
    required: schema.required?.includes(key),
  });
  return fieldTable(name, Object.entries(schema.properties).map(described));
}

function body([type, { schema, examples = {} }]) {
  const example = ([name, { summary, value }]) => [
    h("p.muted", summary ?? name),
    h("pre", JSON.stringify(value, null, 2)),
  ];
  return [
    h("h3", "Body: ", h("code", type)),
    shape("Body", schema),
    Object.entries(examples).map(example),
  ];
}

function answer([status, { description: meaning, content = {} }]) {
  const kinds = Object.entries(content).map(([type, { schema }]) =>
    schema?.$ref ? typeOf(schema) : type,
  );
  return [status, h("span", joined(kinds, " | ")), h("span", prose(meaning))];
}

const operation = (call) =>
  h(
    "details.call",
    { id: call.operationId },
    h(
      "summary",
      h("span.verb", call.verb.toUpperCase()),
      h("code", call.path),
      h("span.muted", call.summary),
    ),
    paragraphs(call.description),
    fieldTable("Parameters", call.parameters ?? []),
    Object.entries(call.requestBody?.content ?? {}).map(body),
    h("h3", "Answers"),
    table("Answers", ["Status", "Body", "Meaning"], Object.entries(call.responses).map(answer)),
  );

const definition = ([name, schema]) =>
  h(
    "details.call",
    { id: name },
    h("summary", h("code", name)),
    paragraphs(schema.description),
    shape(name, schema),
  );

function reveal() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  target?.toggleAttribute("open", true);
  target?.firstChild.focus();
  target?.scrollIntoView();
}

const calls = Object.entries(description.paths).flatMap(([path, verbs]) =>
  Object.entries(verbs).map(([verb, call]) => ({ path, verb, ...call })),
);
const byTag = [...Map.groupBy(calls, (call) => call.tags?.[0] ?? "other")];
const schemas = Object.entries(description.components.schemas).sort(([a], [b]) =>
  a.localeCompare(b),
);
const keys = Object.values(description.components.securitySchemes).map((key) => key.description);
fill(
  document.querySelector("main"),
  heading("API reference", {
    lead: `Version ${description.info.version}`,
    actions: h("a.button", { href: "/openapi.json" }, "openapi.json"),
  }),
  card(
    null,
    paragraphs(description.info.description),
    h("p", h("code", "Authorization: Bearer KEY"), ": ", keys.map(prose)),
  ),
  byTag.map(([tag, own]) => card(labelOf(tag), own.map(operation))),
  card("Schemas", schemas.map(definition)),
);
addEventListener("hashchange", reveal);
reveal();

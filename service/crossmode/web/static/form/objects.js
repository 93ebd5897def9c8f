// Controls for objects: a field for each property.

import { fill, fold, h } from "../dom.js";
import { resolve } from "../openapi.js";
import { labelOf, shapeOf, when } from "../words.js";
import { control } from "./control.js";
import { field, within } from "./field.js";

/** The fields of an object, for the caller to lay out. `read` always gives an object. */
export function properties(schema, value, context, omit = []) {
  const fields = new Map();
  for (const [name, property] of Object.entries(schema.properties)) {
    if (omit.includes(name)) continue;
    const own = { ...context, name, required: schema.required?.includes(name) };
    const help = property.description ?? resolve(property).description;
    fields.set(name, field(labelOf(name), help, control(property, value?.[name], own)));
  }
  // Single inputs share the lines of a grid, so they go before groups, which take a whole line.
  const isGroup = (name) => fields.get(name).element instanceof HTMLFieldSetElement;
  const names = [...fields.keys()].sort((one, other) => isGroup(one) - isGroup(other));

  /** The fields of these names, as far as the object has them. */
  const grid = (wanted = names) =>
    h(
      "div.fields",
      wanted.map((name) => fields.get(name)?.element),
    );

  /** The fields in `front` and those that are required, with the rest folded away. */
  function layout(front, summary = "More options", among = names) {
    const required = among.filter((name) => schema.required?.includes(name));
    const shown = [...new Set([...front, ...required])];
    const rest = among.filter((name) => !shown.includes(name));
    return [grid(shown), rest.length > 0 && fold(summary, grid(rest))];
  }

  /** Hides, and leaves unread, each field whose `x-methods` lacks the chosen method. */
  function followMethod() {
    const method = fields.get("method").read("method") ?? schema.properties.method.default;
    for (const [name, { element }] of fields) {
      element.hidden = schema.properties[name]["x-methods"]?.includes(method) === false;
    }
  }
  if (fields.has("method")) {
    fields.get("method").element.addEventListener("change", followMethod);
    followMethod();
  }

  function read(path = "") {
    const shown = names.filter((name) => !fields.get(name).element.hidden);
    const entries = shown.map((name) => [name, fields.get(name).read(within(path, name))]);
    return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
  }
  return { names, grid, layout, read };
}

/** An object that can be left out as a whole. Leaving out one that has a default turns it off. */
export function optionalControl(schema, value, context) {
  const parts = properties(schema, value, context);
  if (context.required) return { element: parts.grid(), read: parts.read };
  const checked = Boolean(value === undefined ? schema.default : value);
  const box = h("input", {
    type: "checkbox",
    checked,
    onchange: () => (grid.hidden = !box.checked),
  });
  const grid = Object.assign(parts.grid(), { hidden: !checked });

  function read(path) {
    if (!box.checked) return schema.default ? null : undefined;
    const given = parts.read(path);
    return schema.default && !value && !Object.keys(given).length ? undefined : given;
  }
  return { element: [h("label.inline", box, "Set this up"), grid], read };
}

/** An object that points at a dataset. Its other fields appear once that is chosen. */
export function referenceControl(schema, value, context) {
  const { datasets, required } = context;
  const input = h(
    "select",
    { onchange: () => show() },
    h("option", { value: "" }, required ? "Choose a dataset…" : "None"),
    datasets.map((dataset) => datasetOption(dataset, datasets)),
  );
  // A dataset that has been deleted stays chosen, so that a rerun never drops it in silence.
  if (value?.dataset && !datasets.some(({ id }) => id === value.dataset)) {
    input.append(h("option", { value: value.dataset }, "A dataset that has been deleted"));
  }
  input.value = value?.dataset ?? "";
  const choice = field("Dataset", "", { element: input, input, read: () => input.value });
  const place = h("div");
  let parts;

  function show(values) {
    const dataset = datasets.find(({ id }) => id === input.value);
    parts = dataset && properties(schema, values, { ...context, dataset }, ["dataset"]);
    fill(place, parts?.layout(context.byName ? [] : ["columns"], "Options for this dataset"));
  }

  function read(path) {
    const dataset = choice.read(within(path, "dataset"));
    return dataset ? { dataset, ...parts?.read(path) } : undefined;
  }
  show(value);
  return { element: h("div.reference", choice.element, place), read };
}

function datasetOption(dataset, datasets) {
  const namesakes = datasets.filter(({ name }) => name === dataset.name);
  const order = dataset === namesakes[0] ? "newest" : when(dataset.created_at);
  const label = `${dataset.name} (${shapeOf(dataset)}${namesakes.length > 1 ? `, ${order}` : ""})`;
  return h("option", { value: dataset.id }, label);
}

// Controls for values that take one of several forms.

import { fill, h, prose } from "../dom.js";
import { members } from "../openapi.js";
import { labelOf } from "../words.js";
import { control } from "./control.js";
import { field, within } from "./field.js";
import { labelled } from "./lists.js";
import { properties } from "./objects.js";

/** Objects told apart by a tag, as models are by `method`. Shared fields outlast a change of tag. */
export function taggedControl(schema, value, context) {
  const [choices, tag] = [members(schema), schema.discriminator.propertyName];
  const option = (name) => h("option", { selected: name === value?.[tag] }, name);
  const input = h(
    "select",
    { onchange: () => show(parts.read()) },
    [...choices.keys()].map(option),
  );
  const choice = field(labelOf(tag), "", { element: input, input, read: () => input.value });
  const place = h("div");
  let parts;

  function show(values) {
    const member = choices.get(input.value);
    parts = properties(member, values, context, [tag]);
    fill(place, h("p.help", prose(member.description)), parts.layout([], "Parameters"));
  }
  show(value);
  const read = (path) => ({ [tag]: choice.read(within(path, tag)), ...parts.read(path) });
  return { element: [choice.element, place], read };
}

/** Values told apart by their shape: a list, named lists, or a dataset. */
export function shapesControl({ anyOf: shapes }, value, context) {
  const given = shapes.findIndex((shape) => value && shapeName(shape) === shapeNameOf(value));
  const options = shapes.map((shape, at) =>
    h("option", { selected: at === given }, shapeName(shape)),
  );
  const input = h("select", { onchange: () => show() }, h("option", "Not given"), options);
  const place = h("div");
  let inner;

  function show(shown) {
    const shape = shapes[input.selectedIndex - 1];
    inner = shape && labelled("Values", control(shape, shown, { ...context, required: true }));
    fill(place, inner?.element);
  }
  show(value);
  const choice = field("Given as", "", { element: input, input });
  return { element: h("div.reference", choice.element, place), read: (path) => inner?.read(path) };
}

const nameFor = (isList, isDataset) =>
  isList ? "A list" : isDataset ? "A dataset" : "Named lists";
const shapeName = (shape) => nameFor(shape.items, shape.properties?.dataset);
const shapeNameOf = (value) => nameFor(Array.isArray(value), typeof value.dataset === "string");

// Controls whose rows can be added and removed.

import { button, h } from "../dom.js";
import { labelOf } from "../words.js";
import { control } from "./control.js";
import { changed, field, within } from "./field.js";

export function listControl(schema, value, context) {
  const item = (each) => labelled("Values", control(schema.items, each, asRequired(context)));
  const { element, controls } = rows(value ?? [], item, context);
  return { element, read: (path) => readItems(controls, path) };
}

/** One object, or a list of them. It always shows a first row. */
export function oneOrMoreControl({ anyOf: [one] }, value, context) {
  const item = (each) => control(one, each, context);
  const { element, controls } = rows([value].flat(), item, context, 1);
  const read = (path) => (controls.length > 1 ? readItems(controls, path) : controls[0].read(path));
  return { element, read };
}

export function mappingControl(schema, value, context) {
  function entry([key, each] = []) {
    const keys = schema.propertyNames ?? { type: "string" };
    const naming = control(keys, key, { ...asRequired(context), name: "column" });
    const name = labelled(context.dataset ? "Column" : "Name", naming);
    const values = labelled(
      "Values",
      control(schema.additionalProperties, each, asRequired(context)),
    );

    function read(path) {
      const chosen = naming.read() ?? "";
      return [chosen, values.read(within(path, chosen))];
    }
    return { element: h("div.fields", name.element, values.element), read };
  }
  const { element, controls } = rows(Object.entries(value ?? {}), entry, context);

  function read(path) {
    // A half-filled row is sent too, so that the service points it out.
    const entries = controls.map((each) => each.read(path)).filter((pair) => pair.some(Boolean));
    const whole = entries.map(([key, values]) => [key, values ?? null]);
    return whole.length ? Object.fromEntries(whole) : undefined;
  }
  return { element, read };
}

const asRequired = (context) => ({ ...context, required: true });

export const labelled = (label, inner) => (inner.input ? field(label, "", inner) : inner);

function readItems(controls, path) {
  const items = [];
  for (const each of controls) {
    const item = each.read(within(path, items.length));
    if (item !== undefined) items.push(item);
  }
  return items.length ? items : undefined;
}

function rows(values, make, { name }, fewest = 0) {
  const [controls, list] = [[], h("div")];

  function add(value) {
    const made = make(value);
    const removal = controls.length >= fewest && button("Remove", drop, { class: "quiet" });
    const row = h("div.row", { class: removal && "removable" }, h("div", made.element), removal);

    function drop() {
      controls.splice(controls.indexOf(made), 1);
      row.remove();
      adding.focus();
      changed(list);
    }
    controls.push(made);
    list.append(row);
    return row;
  }

  function addAndFocus() {
    add().querySelector("input, select, textarea")?.focus();
    changed(list);
  }
  const label = `Add to ${labelOf(name)}`;
  const adding = button(fewest ? "Add another" : "Add", addAndFocus, {
    class: "add",
    title: label,
  });
  for (const value of values) add(value);
  return { element: h("div.rows", list, adding), controls };
}

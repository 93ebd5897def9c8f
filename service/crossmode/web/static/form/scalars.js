// Controls for values that are ticked, chosen or typed.

import { h, newId } from "../dom.js";
import { resolve } from "../openapi.js";

const CHARACTERS = new Map([
  ["\t", "tab"],
  [" ", "space"],
  [",", "comma"],
  [";", "semicolon"],
  [".", "point"],
]);

export function checkControl(schema, value) {
  const usual = schema.default ?? false;
  const input = h("input", { type: "checkbox", checked: value ?? usual });
  return {
    element: input,
    input,
    read: () => (input.checked === usual ? undefined : input.checked),
  };
}

export function choiceControl(schema, value, { required }) {
  const unset = required ? "Choose…" : "Default";
  const choices = schema.enum.includes(schema.default) ? schema.enum : [undefined, ...schema.enum];
  const option = (choice) =>
    h("option", CHARACTERS.get(choice) ?? (choice === undefined ? unset : String(choice)));
  const input = h("select", choices.map(option));
  input.selectedIndex = choices.indexOf(choices.includes(value) ? value : schema.default);
  const chosen = () => choices[input.selectedIndex];
  return {
    element: input,
    input,
    read: () => (chosen() === schema.default ? undefined : chosen()),
  };
}

const alternatives = (schema) => schema.anyOf ?? [schema];
const leaves = (schema) =>
  alternatives(schema).flatMap((each) => (each.items ? alternatives(resolve(each.items)) : each));

/** Whether it holds only numbers, words, or a flat list of them. */
export const isTyped = (schema) =>
  leaves(schema).every(({ type, oneOf }) => !oneOf && type !== "object" && type !== "array");

/** What cannot be read as a number is sent as it was typed, for the service to explain. */
export function textControl(schema, value) {
  const takesList = alternatives(schema).some((each) => each.items);
  const takesOne = alternatives(schema).some((each) => !each.items);
  const takesText = leaves(schema).some((leaf) => leaf.type === "string" && !leaf.enum);
  const words = leaves(schema).flatMap((leaf) => leaf.enum ?? []);
  const inLines = takesList && takesText;
  const given = value === schema.default ? undefined : (value ?? undefined);
  const shown = [given].flat().join(inLines ? "\n" : " ");

  const list =
    words.length > 0 &&
    h(
      "datalist",
      { id: newId() },
      words.map((w) => h("option", w)),
    );
  const input = h(inLines ? "textarea" : "input", { placeholder: schema.default, list: list.id });
  input.value = shown;

  function read() {
    if (input.value === shown) return given;
    // A comma alone does not separate, since 0,5 and 1,000 may each be one number.
    const parts = takesList ? input.value.split(inLines ? "\n" : /[,;]?\s+/) : [input.value];
    const values = parts
      .map((part) => part.trim())
      .filter(Boolean)
      .map((part) => (takesText || !Number.isFinite(Number(part)) ? part : Number(part)));
    return values.length > (takesOne ? 1 : 0) ? values : values[0];
  }
  const hint = takesList && (inLines ? "One on each line." : "Put spaces between values.");
  return { element: [input, list], input, hint, read };
}

import { h } from "../dom.js";
import { namedSchema } from "../openapi.js";
import { properties } from "./objects.js";

const FRONT = ["id_column", "sheet", "transpose", "missing_values"];

/** The options of an upload, as a control. */
export function readOptions(value) {
  const parts = properties(namedSchema("ReadOptions"), value, {});
  return { element: h("div", parts.layout(FRONT)), read: () => parts.read("options") };
}

// Chooses the control for a JSON schema, so that a new method or option needs no change here.

import { resolve } from "../openapi.js";
import { columnControl, columnsControl } from "./columns.js";
import { listControl, mappingControl, oneOrMoreControl } from "./lists.js";
import { optionalControl, referenceControl } from "./objects.js";
import { checkControl, choiceControl, isTyped, textControl } from "./scalars.js";
import { shapesControl, taggedControl } from "./unions.js";

// Beside a `dataset`, these fields name its columns.
const SEVERAL_COLUMNS = /^(columns|exclude|categorical|numeric)$/;
const ONE_COLUMN = /(^|_)column$/;

/**
 * `context` has the field's `name`, whether it is `required`, the `datasets` on offer, the chosen
 * `dataset` if any, and `byName` where columns need no picking.
 */
export function control(given, value, context) {
  const schema = resolve(given);
  return kindOf(schema, context)(schema, value, context);
}

function kindOf(schema, { dataset, name }) {
  if (dataset && SEVERAL_COLUMNS.test(name)) return columnsControl;
  if (dataset && ONE_COLUMN.test(name)) return columnControl;
  if (schema.discriminator) return taggedControl;
  if (schema.enum) return choiceControl;
  if (schema.type === "boolean") return checkControl;
  if (isTyped(schema)) return textControl;
  if (schema.anyOf) return isOneOrMore(schema) ? oneOrMoreControl : shapesControl;
  if (schema.type === "array") return listControl;
  if (!schema.properties) return mappingControl;
  return schema.properties.dataset ? referenceControl : optionalControl;
}

const isOneOrMore = ({ anyOf: [one, more, ...others] }) =>
  one.properties && more.items && resolve(more.items).title === one.title && !others.length;

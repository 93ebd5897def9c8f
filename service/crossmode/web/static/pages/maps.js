// Downloading weights in the shape that the measurements came in, for a brain viewer.

import { getFile, withQuery } from "../api.js";
import { h, prose } from "../dom.js";
import { form } from "../form/form.js";
import { properties } from "../form/objects.js";
import { querySchema } from "../openapi.js";

/** `route` is the call's path in the OpenAPI description. `targets` are offered as suggestions. */
export function mapForm(route, url, targets = []) {
  const schema = querySchema(route);
  schema.properties.target?.anyOf.push({ type: "string", enum: targets });
  const parts = properties(schema, { target: targets[0] }, {});

  async function save() {
    const file = await getFile(withQuery(url, parts.read()));
    const href = URL.createObjectURL(file);
    h("a", { href, download: file.name }).click();
    URL.revokeObjectURL(href);
  }
  const arrange = (footer) => [h("p.muted", prose(schema.description)), parts.grid(), footer];
  return form({ "Download map": save }, arrange, "primary");
}

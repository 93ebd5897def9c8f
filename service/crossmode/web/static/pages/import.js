// Fetching a dataset from a source that the operator has listed.

import { get, path, post } from "../api.js";
import { fill, fold, h, prose } from "../dom.js";
import { field } from "../form/field.js";
import { form } from "../form/form.js";
import { properties } from "../form/objects.js";
import { readOptions } from "../form/read-options.js";
import { go } from "../navigation.js";
import { bodySchema, members } from "../openapi.js";
import { card, heading } from "../parts/page.js";

export async function importPage() {
  const { items: sources } = await get("/v1/sources");
  const kinds = [...members(bodySchema("/v1/imports"))];
  // A source serves each kind that starts with its own: xnat serves xnat_table and xnat_files.
  const offers = sources.flatMap((source) =>
    kinds
      .filter(([kind]) => kind.startsWith(source.kind))
      .map(([kind, schema]) => ({ source, kind, schema })),
  );
  const top = heading("Import", { back: { href: "#/datasets", label: "Data" } });
  if (!offers.length) return [top, card(null, h("p", "The operator has listed no source."))];

  const option = ({ source, kind }) => h("option", `${source.name} (${kind.replace("_", " ")})`);
  const input = h("select", { onchange: show }, offers.map(option));
  const choice = field("Source", "", {
    element: input,
    input,
    read: () => offers[input.selectedIndex],
  });
  const [place, options] = [h("div"), readOptions()];
  let parts;

  function show() {
    const { source, schema } = offers[input.selectedIndex];
    parts = properties(schema, undefined, {}, ["kind", "source", "options"]);
    const about = h("p.help", source.description, " ", prose(schema.description));
    fill(place, about, parts.grid());
  }

  async function submit() {
    const { source, kind } = choice.read("source");
    const request = { kind, source: source.name, ...parts.read(), options: options.read() };
    go(path`#/jobs/${(await post("/v1/imports", request)).id}`);
  }
  show();
  const arrange = (footer) => [
    choice.element,
    place,
    fold("Reading options", options.element),
    footer,
  ];
  return [top, card(null, form({ Import: submit }, arrange))];
}

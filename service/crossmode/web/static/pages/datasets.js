// The first page: add data, and see what is there.

import { get, path, post, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { form } from "../form/form.js";
import { listing } from "../parts/listing.js";
import { card, heading } from "../parts/page.js";
import { when, whole } from "../words.js";
import { uploadForm } from "./upload.js";

export async function datasetsPage() {
  const place = h("div");

  async function showDatasets() {
    const { items, element } = await listing({
      name: "Datasets",
      url: "/v1/datasets",
      columns: ["Name", "Rows", "Columns", "Id column", "Added"],
      row: (dataset) => [
        h("a", { href: path`#/datasets/${dataset.id}` }, dataset.name),
        whole(dataset.n_rows),
        whole(dataset.n_columns) + (dataset.geometry ? ` (${dataset.geometry})` : ""),
        dataset.id_column,
        when(dataset.created_at),
      ],
    });
    const start = h("a.button.primary.writes", { href: "#/new" }, "Start an analysis");
    fill(
      place,
      items.length > 0 && card(null, h("div.toolbar", h("h2", "Datasets"), start), element),
    );
    return items.length;
  }
  const [sources, nDatasets] = await Promise.all([get("/v1/sources"), showDatasets()]);
  const importing = h("a.button.writes", { href: "#/import" }, "Import from a source");
  const offer = exampleOffer(showDatasets);
  const onUploaded = () => showDatasets().then(() => offer.remove());
  return [
    heading("Data", {
      lead: "Add your measurements and your scores. Their rows are matched by subject id.",
      actions: sources.items.length > 0 && importing,
    }),
    nDatasets === 0 && offer,
    h("section.card.writes", { "aria-label": "Upload" }, uploadForm(onUploaded)),
    place,
  ];
}

function exampleOffer(onAdded) {
  async function add() {
    const { specs } = await post("/v1/example");
    await onAdded();
    const link = (spec) =>
      h("a.button", { href: withQuery("#/new", { spec: JSON.stringify(spec) }) }, spec.name);
    const links = Object.values(specs).map(link);
    const text = h("p", "Open an analysis of it, with the form filled in.");
    fill(offer, h("div", h("h2", "The example data is ready"), text), h("div.actions", links));
    links[0].focus();
  }
  const offer = h(
    "section.card.offer.writes",
    h(
      "div",
      h("h2", "New here?"),
      h("p", "Try both analyses on a made-up study of connectivity and behaviour."),
    ),
    form({ "Add the example data": add }, (footer) => footer),
  );
  return offer;
}

// A fitted model: what it is, and applying it to new subjects.

import { get, getAll, path, post } from "../api.js";
import { h } from "../dom.js";
import { form } from "../form/form.js";
import { properties } from "../form/objects.js";
import { go } from "../navigation.js";
import { namedSchema } from "../openapi.js";
import { deleteButton } from "../parts/deletion.js";
import { listing } from "../parts/listing.js";
import { card, download, facts, heading } from "../parts/page.js";
import { tableBrowser } from "../parts/table.js";
import { tabs } from "../parts/tabs.js";
import { brief, when, whole } from "../words.js";
import { mapForm } from "./maps.js";

export async function modelPage({ id }) {
  const url = path`/v1/models/${id}`;
  const [model, datasets] = await Promise.all([get(url), getAll("/v1/datasets")]);
  const earlier = await predictions(id, datasets);
  const loss = "Its predictions are removed too. Its job keeps its tables.";
  const job = path`#/jobs/${model.job_id}`;
  return [
    heading(`Model ${model.name}`, {
      back: { href: job, label: "Job" },
      actions: [
        download("Download model", `${url}/file`),
        deleteButton({ name: `the model ${model.name}`, url, loss, then: job }),
      ],
    }),
    card(
      null,
      facts({
        Method: model.method,
        Parameters: brief(model.parameters),
        Measurements: whole(model.features.length),
        Scores: brief(model.targets),
        Confounds: brief(model.confounds),
      }),
    ),
    card(
      null,
      tabs({
        "New subjects": () => newSubjects(model, url, datasets),
        Tables: () => tableBrowser(url, model.tables),
        ...(model.geometry &&
          model.analysis === "predict" && {
            "Brain maps": () =>
              mapForm("/v1/models/{model_id}/weights", `${url}/weights`, model.targets),
          }),
      }),
    ),
    earlier.items.length > 0 && card("Predictions", earlier.element),
  ];
}

function newSubjects(model, url, datasets) {
  const needs = {
    confounds: model.confounds.length,
    coverage: model.analysis === "predict",
    groups: model.analysis === "associate",
    conditions: model.analysis === "associate",
  };
  const unused = Object.keys(needs).filter((name) => !needs[name]);
  const parts = properties(
    namedSchema("NewSubjects"),
    undefined,
    { datasets, byName: true },
    unused,
  );

  async function predict() {
    const prediction = await post(`${url}/predictions`, parts.read());
    go(path`#/predictions/${prediction.id}`);
  }
  return form({ Predict: predict }, (footer) => [
    h("p.muted", "Choose their datasets. The model finds its own columns in them, by name."),
    parts.layout(["x", "confounds", "y"]),
    footer,
  ]);
}

function predictions(model, datasets) {
  const nameOf = (block) => datasets.find(({ id }) => id === block.dataset)?.name ?? "Deleted data";
  const row = ({ id, request, created_at }) => [
    h("a", { href: path`#/predictions/${id}` }, [request.x].flat().map(nameOf).join(", ")),
    when(created_at),
  ];
  const columns = ["Subjects", "Made"];
  return listing({ name: "Predictions", url: "/v1/predictions", query: { model }, columns, row });
}

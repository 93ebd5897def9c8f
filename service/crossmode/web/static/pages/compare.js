// Several finished jobs side by side: how they differ, and what each found.

import { get, getAll, path } from "../api.js";
import { fill, h } from "../dom.js";
import { card, heading } from "../parts/page.js";
import { pagedTable, scrolling, table } from "../parts/table.js";
import { brief, labelOf, titleOf } from "../words.js";

const MEASURES = ["r2", "r", "balanced_accuracy", "auc"];

export async function comparePage({ query }) {
  const load = async (id, place) => {
    const asked = [get(path`/v1/jobs/${id}`), getAll("/v1/metrics", { job: id })];
    const [job, metrics] = await Promise.all(asked);
    return { ...job, metrics, title: `${place + 1}. ${titleOf(job)}` };
  };
  const ids = (query.get("jobs") ?? "").split(",");
  const [datasets, ...jobs] = await Promise.all([getAll("/v1/datasets"), ...ids.map(load)]);
  const scored = jobs.filter((job) => job.metrics.length);
  const components = (job) =>
    card(
      `Components of ${job.title}`,
      pagedTable(job.title, path`/v1/jobs/${job.id}/tables/components`),
    );
  return [
    heading("Compare jobs", { back: { href: "#/jobs", label: "Jobs" } }),
    card("How they differ", differences(jobs, datasets)),
    scored.length > 0 && accuracy(scored),
    jobs.filter((job) => job.tables.includes("components")).map(components),
  ];
}

/** Of the settings that all these jobs have, those in which they differ. */
function differences(jobs, datasets) {
  const names = new Map(datasets.map(({ id, name }) => [id, name]));
  const isShared = (name) => name !== "name" && jobs.every((job) => name in job.spec);
  const shared = (spec) => Object.entries(spec).filter(([name]) => isShared(name));
  const settings = jobs.map((job) => new Map(shared(job.spec).flatMap(flattened)));
  const labels = new Set(settings.flatMap((each) => [...each.keys()]));
  const rows = [...labels]
    .map((label) => [label, settings.map((each) => each.get(label))])
    .filter(([, values]) => new Set(values.map((value) => JSON.stringify(value))).size > 1)
    .map(([label, values]) => [label, ...values.map((value) => brief(names.get(value) ?? value))]);
  const link = (job) => h("a", { href: path`#/jobs/${job.id}` }, job.title);
  const subjects = ["Subjects", ...jobs.map((job) => brief(job.n_subjects))];
  return table("Differences", ["Setting", ...jobs.map(link)], [subjects, ...rows]);
}

/** A setting as pairs of label and value. Objects in a list go by their name, or their place. */
function flattened([key, value]) {
  if (value === null) return [];
  const isObjects = Array.isArray(value) && value[0]?.constructor === Object;
  if (!isObjects && value.constructor !== Object) return [[labelOf(key), value]];
  const parts = isObjects
    ? value.map(({ name, ...rest }, place) => [name ?? String(place + 1), rest])
    : Object.entries(value);
  return parts.flatMap(flattened).map(([label, each]) => [`${labelOf(key)} › ${label}`, each]);
}

function accuracy(jobs) {
  const metrics = jobs.flatMap((job) => job.metrics);
  const measures = MEASURES.filter((measure) => metrics.some((row) => row[measure] !== null));
  const options = measures.map((measure) => h("option", { value: measure }, labelOf(measure)));
  const [choice, place] = [h("select", { onchange: show }, options), h("div")];

  function show() {
    fill(place, accuracyTable(jobs, choice.value));
  }
  show();
  return card(
    null,
    h(
      "div.toolbar",
      h("h2", "Accuracy on held-out subjects"),
      h("label.inline", "Measure", choice),
    ),
    place,
    h(
      "p.muted",
      "Means over splits, ± their standard deviation. Jobs with other subjects, confounds or splits do not measure the same thing.",
    ),
  );
}

function accuracyTable(jobs, measure) {
  const models = jobs.map((job) => [...Map.groupBy(job.metrics, (row) => row.model)]);
  const targets = new Set(jobs.flatMap((job) => job.metrics.map((row) => row.target)));

  function cell(rows, target) {
    const row = rows.find((each) => each.target === target);
    const spread = row?.[`${measure}_sd`]?.toFixed(3);
    return h(
      "td.number",
      row?.[measure]?.toFixed(3) ?? "–",
      spread && h("span.muted", ` ± ${spread}`),
    );
  }
  const group = (job, place) =>
    h("th.group", { scope: "colgroup", colspan: models[place].length }, job.title);
  const line = (target) =>
    h(
      "tr",
      h("th", { scope: "row" }, target),
      models.flat().map(([, rows]) => cell(rows, target)),
    );
  return scrolling(
    "Accuracy",
    h(
      "thead",
      h("tr", h("th", { scope: "col", rowspan: 2 }, "Score"), jobs.map(group)),
      h(
        "tr",
        models.flat().map(([name]) => h("th.number", { scope: "col" }, name)),
      ),
    ),
    h("tbody", [...targets].map(line)),
  );
}

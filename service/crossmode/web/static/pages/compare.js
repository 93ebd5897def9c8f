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
    return { ...job, metrics: metrics.reverse(), title: `${place + 1}. ${titleOf(job)}` };
  };
  const ids = (query.get("jobs") ?? "").split(",");
  const [datasets, ...jobs] = await Promise.all([getAll("/v1/datasets"), ...ids.map(load)]);
  const scored = jobs.filter((job) => job.metrics.length);
  const components = (job) =>
    card(`Components of ${job.title}`, pagedTable(job.title, path`/v1/jobs/${job.id}/tables/components`));
  return [
    heading("Compare jobs", { back: { href: "#/jobs", label: "Jobs" } }),
    card("How they differ", differences(jobs, datasets)),
    scored.length > 0 && accuracy(scored),
    jobs.filter((job) => job.tables.includes("components")).map(components),
  ];
}

function differences(jobs, datasets) {
  const names = new Map(datasets.map(({ id, name }) => [id, name]));
  const named = (spec) => JSON.parse(JSON.stringify(spec), (_, value) => names.get(value) ?? value);
  const settings = jobs.map((job) => new Map(flattened(job.spec)));
  const shown = jobs.map((job) => new Map(flattened(named(job.spec))));
  const paths = new Set(settings.flatMap((each) => [...each.keys()]));
  paths.delete("name");
  const differs = (key) => new Set(settings.map((each) => JSON.stringify(each.get(key)))).size > 1;
  const rows = [...paths].filter(differs).map((key) => [
    key.split(".").map(labelOf).join(" › "),
    ...shown.map((each) => brief(each.get(key))),
  ]);
  const link = (job) => h("a", { href: path`#/jobs/${job.id}` }, job.title);
  const subjects = ["Subjects", ...jobs.map((job) => brief(job.n_subjects))];
  return table("Differences", ["Setting", ...jobs.map(link)], [subjects, ...rows]);
}

/** Each setting under its dotted path. A list is one setting. */
const flattened = (object, prefix = "") =>
  Object.entries(object).flatMap(([name, value]) => {
    if (value === null) return [];
    return value.constructor === Object ? flattened(value, `${prefix}${name}.`) : [[prefix + name, value]];
  });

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
    h("div.toolbar", h("h2", "Accuracy on held-out subjects"), h("label.inline", "Measure", choice)),
    place,
    h("p.muted", "Means over splits, ± their standard deviation. Jobs with other subjects, confounds or splits do not measure the same thing."),
  );
}

function accuracyTable(jobs, measure) {
  const models = jobs.map((job) => [...Map.groupBy(job.metrics, (row) => row.model)]);
  const targets = new Set(jobs.flatMap((job) => job.metrics.map((row) => row.target)));

  function cell(rows, target) {
    const row = rows.find((each) => each.target === target);
    const spread = row?.[`${measure}_sd`]?.toFixed(3);
    return h("td.number", row?.[measure]?.toFixed(3) ?? "–", spread && h("span.muted", ` ± ${spread}`));
  }
  const group = (job, place) => h("th.group", { scope: "colgroup", colspan: models[place].length }, job.title);
  const line = (target) =>
    h("tr", h("th", { scope: "row" }, target), models.flat().map(([, rows]) => cell(rows, target)));
  return scrolling(
    "Accuracy",
    h(
      "thead",
      h("tr", h("th", { scope: "col", rowspan: 2 }, "Score"), jobs.map(group)),
      h("tr", models.flat().map(([name]) => h("th.number", { scope: "col" }, name))),
    ),
    h("tbody", [...targets].map(line)),
  );
}

// What a finished analysis offers: its report, figures, tables, models and spec.

import { get, path, withQuery } from "../api.js";
import { h } from "../dom.js";
import { card, download, later, notices } from "../parts/page.js";
import { table, tableBrowser } from "../parts/table.js";
import { tabs } from "../parts/tabs.js";
import { brief } from "../words.js";
import { mapForm } from "./maps.js";

const FIGURE_FORMATS = ["svg", "png", "pdf"];

export const results = (job, url) =>
  card(
    null,
    tabs({
      Report: () => report(`${url}/report`),
      Figures: () => later(figures(`${url}/figures`)),
      Tables: () => tableBrowser(url, job.tables),
      ...(job.geometry &&
        job.tables.includes("x_weights") && {
          "Brain maps": () => mapForm("/v1/jobs/{job_id}/weights", `${url}/weights`),
        }),
      Models: () => later(models(job)),
      Settings: () => [notices(job.notices), h("pre", JSON.stringify(job.spec, null, 2))],
    }),
  );

function report(url) {
  const waiting = h("span.muted", { role: "status" }, "Writing the report…");
  // No script may run in the frame. It keeps our origin only so that its height can be read.
  const sandbox = "allow-same-origin";
  const frame = h("iframe", { title: "Report", src: url, sandbox, onload: fit });

  function fit() {
    waiting.textContent = "";
    const page = frame.contentDocument?.documentElement;
    if (!page) return;
    const resize = () => (frame.style.height = `${page.offsetHeight + 1}px`);
    new ResizeObserver(resize).observe(page);
  }
  const links = [
    h("a.button", { href: url, target: "_blank" }, "Open in a new tab"),
    download("Download report", withQuery(url, { download: true })),
  ];
  return [h("div.toolbar", waiting, h("div.actions", links)), frame];
}

async function figures(url) {
  function figure({ name, title, caption }) {
    const address = (query) => withQuery(url + path`/${name}`, query);
    const link = (format) =>
      download(format.toUpperCase(), address({ format, download: true }), `${title} as ${format}`);
    return h(
      "figure",
      h("div.toolbar", h("h2", title), h("div.actions", FIGURE_FORMATS.map(link))),
      h("img", { src: address({ format: "svg" }), alt: title, loading: "lazy" }),
      h("figcaption.muted", caption),
    );
  }
  return (await get(url)).items.map(figure);
}

async function models(job) {
  const { items } = await get("/v1/models", { job: job.id });
  const order = job.models.map((model) => model.id);
  items.sort((one, other) => order.indexOf(one.id) - order.indexOf(other.id));
  const row = (model) => [
    h("a", { href: path`#/models/${model.id}` }, model.name),
    model.method,
    brief(model.parameters),
  ];
  return [
    h(
      "p.muted",
      "Each is fitted on all subjects. Open one to download it or apply it to new subjects.",
    ),
    table("Models", ["Name", "Method", "Parameters"], items.map(row)),
  ];
}

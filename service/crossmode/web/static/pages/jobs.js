// Past and running jobs, and choosing some to compare.

import { get, path, Problem, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { form } from "../form/form.js";
import { go, onLeaving } from "../navigation.js";
import { listing } from "../parts/listing.js";
import { card, heading, statusBadge } from "../parts/page.js";
import { brief, titleOf, when } from "../words.js";

const RECHECK_MILLISECONDS = 2000;

export const isActive = (job) => job.status === "queued" || job.status === "running";

export const methodsOf = ({ spec }) =>
  brief(spec.models?.map((model) => model.name) ?? spec.method ?? spec.kind);

export async function jobsPage({ signal }) {
  const [chosen, statuses] = [new Set(), new Map()];

  function state(job) {
    const onchange = () => chosen.delete(job.id) || chosen.add(job.id);
    const label = `Compare ${titleOf(job)} of ${when(job.created_at)}`;
    const tick = h("input", {
      type: "checkbox",
      "aria-label": label,
      checked: chosen.has(job.id),
      onchange,
    });
    return [job.status === "succeeded" && job.kind === "analysis" && tick, statusBadge(job.status)];
  }

  function row(job) {
    const [tick, badge] = state(job).map((part) => h("span", part));
    if (isActive(job)) statuses.set(job.id, [tick, badge]);
    const link = h("a", { href: path`#/jobs/${job.id}` }, titleOf(job));
    return [tick, link, badge, methodsOf(job), job.n_subjects, when(job.created_at)];
  }

  // One request for all: a stream for each job would use up the browser's few connections.
  async function recheck() {
    if (!statuses.size) return;
    for (const job of (await get("/v1/jobs", { limit: Math.min(items.length, 1000) })).items) {
      statuses.get(job.id)?.forEach((cell, place) => fill(cell, state(job)[place]));
      if (!isActive(job)) statuses.delete(job.id);
    }
  }

  function compare() {
    if (chosen.size < 2) throw new Problem({ detail: "Tick two or more jobs to compare." });
    go(withQuery("#/compare", { jobs: [...chosen].sort().join(",") }));
  }

  const columns = [
    h("span.unseen", "Compare"),
    "Name",
    "Status",
    "Methods",
    "Subjects",
    "Submitted",
  ];
  const { items, element } = await listing({ name: "Jobs", url: "/v1/jobs", columns, row });
  // A failed check is simply made again.
  const timer = setInterval(() => recheck().catch(() => {}), RECHECK_MILLISECONDS);
  onLeaving(signal, () => clearInterval(timer));
  const start = h("a.button.primary.writes", { href: "#/new" }, "New analysis");
  const list = form({ "Compare the ticked jobs": compare }, (footer) => [element, footer], "");
  return [
    heading("Jobs", { actions: start }),
    card(null, items.length ? list : h("p.muted", "No job has been run yet.")),
  ];
}

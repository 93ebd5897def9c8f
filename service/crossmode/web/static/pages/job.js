// One job: its progress while it runs, and then what it found.

import { get, path, post } from "../api.js";
import { announce, fill, h, prose } from "../dom.js";
import { form } from "../form/form.js";
import { onLeaving, refresh } from "../navigation.js";
import { deleteButton } from "../parts/deletion.js";
import { card, download, heading, notices, statusBadge } from "../parts/page.js";
import { count, titleOf, when } from "../words.js";
import { isActive, methodsOf } from "./jobs.js";
import { results } from "./results.js";

export async function jobPage({ id, signal }) {
  const url = path`/v1/jobs/${id}`;
  const job = await get(url);
  const isAnalysis = job.kind === "analysis";
  const hasResults = isAnalysis && job.status === "succeeded";
  const about = [
    methodsOf(job),
    job.n_subjects && count(job.n_subjects, "subject"),
    when(job.created_at),
  ];
  const loss = "Its tables, models and their predictions are removed.";
  return [
    heading(titleOf(job), {
      back: { href: "#/jobs", label: "Jobs" },
      lead: [!isActive(job) && statusBadge(job.status), " ", about.filter(Boolean).join(" · ")],
      actions: [
        hasResults && download("Download all", `${url}/archive`),
        isAnalysis && h("a.button.writes", { href: path`#/new?job=${id}` }, "Edit and run again"),
        deleteButton({ name: titleOf(job), url, loss, then: "#/jobs" }),
      ],
    }),
    hasResults
      ? results(job, url)
      : card(null, isActive(job) ? progress(job, url, signal) : ending(job), notices(job.notices)),
  ];
}

function ending(job) {
  if (job.error) return h("p.failure", prose(job.error));
  if (job.status === "cancelled") return h("p", "This job was cancelled, and left no results.");
  return h(
    "p",
    h("a.button.primary", { href: path`#/datasets/${job.dataset}` }, "See the new dataset"),
  );
}

function progress(job, url, signal) {
  const [bar, stage] = [h("progress", { "aria-label": "Progress" }), h("span", { role: "status" })];
  const percent = h("span.muted");

  function show({ status, progress: share }) {
    const text = status === "queued" ? "Waiting for a worker" : "Running";
    if (stage.textContent !== text) fill(stage, text);
    fill(percent, status === "running" && `${Math.floor(100 * share)}%`);
    bar.value = share;
  }

  const events = new EventSource(`${url}/events`);
  onLeaving(signal, () => events.close());
  events.addEventListener("job", ({ data }) => {
    const now = JSON.parse(data);
    if (isActive(now)) return show(now);
    announce(`${titleOf(now)}: ${now.status}.`);
    refresh();
  });
  // The browser reconnects by itself, unless the service refused. The page then says why.
  events.onerror = () => {
    if (events.readyState !== EventSource.CLOSED) fill(stage, "Reconnecting…");
    else setTimeout(() => signal.aborted || refresh(), 2000);
  };
  show(job);
  return form(
    { "Cancel job": () => post(`${url}/cancel`) },
    (footer) => [
      h("p.toolbar.stage", stage, percent),
      bar,
      h("p.muted", "The job goes on if you close this page."),
      footer,
    ],
    "writes",
  );
}

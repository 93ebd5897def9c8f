// Shows the page that the address names.

import { get, remove } from "./api.js";
import { button, fill, h } from "./dom.js";
import { refresh } from "./navigation.js";
import { analysisPage } from "./pages/analysis.js";
import { comparePage } from "./pages/compare.js";
import { datasetPage } from "./pages/dataset.js";
import { datasetsPage } from "./pages/datasets.js";
import { importPage } from "./pages/import.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { modelPage } from "./pages/model.js";
import { predictionPage } from "./pages/prediction.js";
import { signInPage } from "./pages/sign-in.js";
import { failure, heading } from "./parts/page.js";

// By the first part of the address: the page without an id, the page with one, and the menu item.
const ROUTES = new Map([
  ["datasets", [datasetsPage, datasetPage, "datasets"]],
  ["import", [importPage, null, "datasets"]],
  ["new", [analysisPage, null, "new"]],
  ["jobs", [jobsPage, jobPage, "jobs"]],
  ["compare", [comparePage, null, "jobs"]],
  ["models", [null, modelPage, "jobs"]],
  ["predictions", [null, predictionPage, "jobs"]],
]);
const main = document.querySelector("main");
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.ariaBusy = "true";
  const content = await draw(signal).catch((error) => [
    heading("This page cannot be shown"),
    failure(error),
    h("p", h("a", { href: "#/datasets" }, "Go to the data")),
  ]);
  if (signal.aborted) return;
  fill(main, content).ariaBusy = "false";
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · crossmode`;
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? title).focus({ preventScroll: true });
}

async function draw(signal) {
  const [address, query] = location.hash.slice(2).split("?");
  const [section, id] = address.split("/").map(decodeURIComponent);
  const [withoutId, withId, item] = ROUTES.get(section || "datasets") ?? [];
  const session = await get("/session");
  showMasthead(session, item);
  const page = session.project ? (id ? withId : withoutId) : signInPage;
  if (!page) throw new Error("There is no page at this address.");
  return page({ id, query: new URLSearchParams(query), signal });
}

function showMasthead(session, item) {
  document.body.classList.toggle("read-only", session.read_only);
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = session.project && link.hash === `#/${item}` ? "page" : null;
  }
  fill(
    document.getElementById("account"),
    session.has_key && [
      h("span", session.project, session.read_only && " (read-only)"),
      button("Sign out", () => remove("/session").finally(refresh), { class: "quiet" }),
    ],
  );
}

addEventListener("hashchange", show);
addEventListener("signedout", show);
// A file that misses the drop zone would otherwise be opened in place of the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.target.type === "file" || event.preventDefault());
}
show();

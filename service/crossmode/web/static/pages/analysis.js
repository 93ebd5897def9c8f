// The form for a new job, drawn from the specs' JSON schema.

import { get, getAll, path, post } from "../api.js";
import { fill, h, prose } from "../dom.js";
import { form } from "../form/form.js";
import { properties } from "../form/objects.js";
import { go } from "../navigation.js";
import { bodySchema, members } from "../openapi.js";
import { card, heading } from "../parts/page.js";
import { labelOf } from "../words.js";
import { inclusion } from "./inclusion.js";

// The common choices. Every other field of a spec is folded away under one of the two.
const DATA = ["x", "y", "confounds", "clusters"];
const METHOD = ["method", "models", "permutations", "bootstraps", "groups", "cv"];

/** The address may give a `spec` to start from, or a `job` to run again. */
export async function analysisPage({ query }) {
  const [datasets, job] = await Promise.all([
    getAll("/v1/datasets"),
    query.has("job") && get(path`/v1/jobs/${query.get("job")}`),
  ]);
  const top = heading("New analysis");
  if (!datasets.length) {
    return [top, card(null, h("p", h("a", { href: "#/datasets" }, "Add some data"), " first."))];
  }
  const analyses = members(bodySchema("/v1/jobs"));
  const start = job ? job.request : JSON.parse(query.get("spec") ?? "{}");
  const isShared = (name) => [...analyses.values()].every((schema) => name in schema.properties);
  const [sections, preview] = [h("div"), h("div", { "aria-live": "polite" })];
  let analysis, parts;

  function choose(name, values) {
    analysis = name;
    parts = properties(analyses.get(name), values, { datasets }, ["analysis"]);
    const rest = parts.names.filter((each) => ![...DATA, ...METHOD, "name"].includes(each));
    fill(
      sections,
      card("Data", parts.layout(DATA, "More data options", rest.filter(isShared))),
      card(
        "Method",
        parts.layout(
          METHOD,
          "More method options",
          rest.filter((n) => !isShared(n)),
        ),
      ),
      card(null, parts.grid(["name"])),
    );
  }

  function question([name, schema]) {
    const onchange = () => choose(name, parts.read());
    const radio = h("input", {
      type: "radio",
      name: "analysis",
      checked: name === analysis,
      onchange,
    });
    return h(
      "label.choice",
      radio,
      h("strong", labelOf(name)),
      h("span", prose(schema.description)),
    );
  }

  const spec = () => ({ analysis, ...parts.read() });
  const forget = () => fill(preview, h("p.muted", "Choose the data, then check before you run."));
  const actions = {
    "Check who is included": async () => {
      const asked = JSON.stringify(spec());
      const plan = await post("/v1/jobs/dry-run", spec());
      if (asked === JSON.stringify(spec())) fill(preview, inclusion(plan));
    },
    "Run analysis": async () => go(path`#/jobs/${(await post("/v1/jobs", spec())).id}`),
  };
  choose(start.analysis ?? analyses.keys().next().value, start);
  forget();
  const questions = h(
    "fieldset.choices",
    h("legend.unseen", "Question"),
    [...analyses].map(question),
  );
  const arrange = (footer) =>
    h(
      "div.with-aside",
      h("div", { onchange: forget }, questions, sections),
      h("aside", card("Who will be included", preview, footer)),
    );
  return [top, form(actions, arrange)];
}

// What a dry run says: who would be used, who would be left out, and why.

import { fold, h } from "../dom.js";
import { facts, notices } from "../parts/page.js";
import { brief, bytes, count, whole } from "../words.js";

const MOST_IDS = 2000;

export function inclusion(plan) {
  const reasons = [...Map.groupBy(plan.left_out, (row) => row.reason)];
  reasons.sort(([, some], [, others]) => others.length - some.length);
  const reason = ([text, rows]) =>
    ids(
      `${whole(rows.length)} ${text}`,
      rows.map((row) => row.id),
    );
  return [
    h("p.figure", count(plan.n_subjects, "subject")),
    ids("Their ids", plan.subjects),
    plan.n_left_out > 0 && [
      h("h3", `${count(plan.n_left_out, "row")} left out`),
      reasons.map(reason),
    ],
    facts({
      Rows: plan.n_rows > plan.n_subjects ? whole(plan.n_rows) : null,
      Measurements: whole(plan.n_features),
      Memory: `about ${bytes(plan.memory_bytes)}`,
      Scores: brief(plan.targets, 4),
      Confounds: brief(plan.confounds, 4),
    }),
    notices(plan.notices),
  ];
}

function ids(summary, all) {
  return fold(summary, h("p.ids", { tabindex: 0 }, brief(all, MOST_IDS)));
}

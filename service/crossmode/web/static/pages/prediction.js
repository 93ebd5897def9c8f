// What a model said about new subjects.

import { get, path } from "../api.js";
import { deleteButton } from "../parts/deletion.js";
import { card, heading, notices } from "../parts/page.js";
import { tableBrowser } from "../parts/table.js";
import { when } from "../words.js";

export async function predictionPage({ id }) {
  const url = path`/v1/predictions/${id}`;
  const prediction = await get(url);
  const model = path`#/models/${prediction.model_id}`;
  const loss = "Its tables are removed.";
  return [
    heading("Prediction", {
      back: { href: model, label: "Model" },
      lead: when(prediction.created_at),
      actions: deleteButton({ name: "this prediction", url, loss, then: model }),
    }),
    card(null, notices(prediction.notices), tableBrowser(url, prediction.tables)),
  ];
}

// Deleting, which cannot be undone, and so asks first.

import { remove } from "../api.js";
import { announce, button, fill, h, newId } from "../dom.js";
import { go } from "../navigation.js";
import { failure } from "./page.js";

/** `loss` says what goes with it; `then` is the address to show afterwards. */
export function deleteButton({ name, url, loss, then }) {
  function ask() {
    const [id, place] = [newId(), h("div")];
    const dialog = h(
      "dialog",
      { "aria-labelledby": id, onclose: () => dialog.remove() },
      h("h2", { id }, `Delete ${name}?`),
      h("p", `${loss} This cannot be undone.`),
      place,
      h(
        "div.actions",
        button("Keep", () => dialog.close()),
        button("Delete", confirm, { class: "danger" }),
      ),
    );

    async function confirm() {
      try {
        await remove(url);
      } catch (error) {
        return fill(place, failure(error));
      }
      dialog.close();
      announce(`Deleted ${name}.`);
      go(then);
    }
    document.querySelector("main").append(dialog);
    dialog.showModal();
  }
  return button("Delete", ask, { class: "writes" });
}

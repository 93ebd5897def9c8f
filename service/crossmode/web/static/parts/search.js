import { h } from "../dom.js";

const PAUSE_MILLISECONDS = 200;

/** A text box that calls `search` with its text when the typing pauses. */
export function searchBox(search, attributes) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => search(box.value.trim()), PAUSE_MILLISECONDS);
  };
  const box = h("input", { type: "search", autocomplete: "off", oninput, ...attributes });
  return box;
}

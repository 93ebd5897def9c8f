// Picking columns. The service does the searching, since a table may have half a million.

import { get, latestOnly, path } from "../api.js";
import { announce, button, fill, fold, h, newId } from "../dom.js";
import { failure } from "../parts/page.js";
import { searchBox } from "../parts/search.js";
import { count, whole } from "../words.js";
import { changed } from "./field.js";

const MOST_LISTED = 200;
const MOST_CHIPS = 24;

const isPattern = (text) => /[*?]/.test(text);

function finder(dataset) {
  return async (search) => {
    const page = await get(path`/v1/datasets/${dataset.id}/columns`, { search, limit: MOST_LISTED });
    const found = page.items.map((item) => ({ name: item[page.columns[0]], kind: item.kind }));
    return { found, total: page.total };
  };
}

/** One column, with suggestions. */
export function columnControl(schema, value, { dataset }) {
  const [list, find] = [h("datalist", { id: newId() }), latestOnly(finder(dataset))];
  const option = ({ name }) => h("option", { value: name });
  // Without suggestions, the name can still be typed.
  const suggest = (text) => find(text).then(({ found }) => fill(list, found.map(option)), () => {});
  const input = searchBox(suggest, { list: list.id, value, onfocus: () => suggest(input.value) });
  return { element: [input, list], input, read: () => input.value || undefined };
}

/** Any number of columns, by name or by pattern. */
export function columnsControl(schema, value, { dataset, name }) {
  const chosen = new Set(value);
  const [chips, matches, tally] = [h("ul.chips"), h("div.matches", { onkeydown: rove }), h("div.tally")];
  const [findNow, find] = [finder(dataset), latestOnly(finder(dataset))];
  const box = searchBox(search, {
    "aria-label": "Search columns",
    placeholder: "Search, or type a pattern such as *_total",
    onkeydown: (event) => event.key === "Enter" && takeTyped(event),
  });
  const picker = fold("Choose columns", h("div.picker", box, matches, tally));
  picker.addEventListener("toggle", () => picker.open && search(box.value.trim()));
  // Imaging is mostly taken whole, and a table of scores hardly ever.
  picker.open = name === "columns" && !value && !dataset.geometry && dataset.n_columns <= 1000;

  function choose(names, wanted) {
    for (const each of names) chosen[wanted ? "add" : "delete"](each);
    for (const tick of matches.querySelectorAll("input")) tick.checked = chosen.has(tick.value);
    showChosen();
    announce(`${whole(chosen.size)} chosen.`);
    changed(chips);
  }

  function showChosen() {
    const dropping = (names) => () => (choose(names, false), picker.firstChild.focus());
    const chip = (text) => h("li.chip", text, button("×", dropping([text]), { "aria-label": `Remove ${text}` }));
    fill(
      chips,
      [...chosen].slice(0, MOST_CHIPS).map(chip),
      chosen.size > MOST_CHIPS && h("li.muted", `and ${whole(chosen.size - MOST_CHIPS)} more`),
      chosen.size > 1 && h("li", button("Clear", dropping([...chosen]), { class: "quiet" })),
    );
  }

  function match({ name: column, kind }, place) {
    const onchange = (event) => choose([column], event.target.checked);
    const state = { value: column, checked: chosen.has(column), tabindex: place ? -1 : 0 };
    const tick = h("input", { type: "checkbox", "aria-label": column, onchange, ...state });
    return h("label", tick, h("span", column), h("span.muted", kind));
  }

  async function search(text) {
    try {
      const { found, total } = await find(text);
      const listed = found.length < total ? `The first ${found.length} of ` : "";
      const all = () => choose(found.map((column) => column.name), true);
      fill(matches, found.map(match));
      fill(
        tally,
        h("span.muted", { role: "status" }, listed + count(total, "column")),
        isPattern(text)
          ? button("Use this pattern", () => choose([text], true), { class: "quiet" })
          : total > 1 && !listed && button("Choose all of these", all, { class: "quiet" }),
      );
    } catch (error) {
      fill(tally, failure(error));
    }
  }

  /** Enter takes the only match, or else the text as it is: a whole name or a pattern. */
  async function takeTyped(event) {
    event.preventDefault();
    const text = box.value.trim();
    if (!text) return;
    box.value = "";
    choose([text], true);
    search("");
    const { found } = await findNow(text).catch(() => ({ found: [] }));
    if (found.length === 1 && !isPattern(text) && found[0].name !== text && chosen.delete(text)) {
      choose([found[0].name], true);
    }
  }
  showChosen();
  return { element: [chips, picker], read: () => (chosen.size ? [...chosen] : undefined) };
}

/** The list of matches is one stop for Tab, and the arrow keys move within it. */
function rove(event) {
  const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!side) return;
  event.preventDefault();
  const next = event.target.closest("label")?.[side]?.control;
  if (!next) return;
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}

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

function finder(dataset, takesIds = false) {
  return async (search) => {
    const page = await get(path`/v1/datasets/${dataset.id}/columns`, {
      search,
      limit: MOST_LISTED,
    });
    const found = page.items.filter((column) => takesIds || column.kind !== "id");
    return { found, total: page.total - (page.items.length - found.length) };
  };
}

/** One column, with suggestions. */
export function columnControl(schema, value, { dataset }) {
  const [list, find] = [h("datalist", { id: newId() }), latestOnly(finder(dataset, true))];
  const option = ({ name }) => h("option", { value: name });
  // Without suggestions, the name can still be typed.
  const suggest = (text) =>
    find(text).then(
      ({ found }) => fill(list, found.map(option)),
      () => {},
    );
  const input = searchBox(suggest, { list: list.id, value, onfocus: () => suggest(input.value) });
  return { element: [input, list], input, read: () => input.value || undefined };
}

/** Any number of columns, by name or by pattern. */
export function columnsControl(schema, value, { dataset, name }) {
  const chosen = new Set(value);
  const [chips, matches, tally] = [
    h("ul.chips"),
    h("div.matches", { onkeydown: rove }),
    h("div.tally"),
  ];
  const find = finder(dataset);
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
    const dropping = (names) => () => {
      choose(names, false);
      picker.firstChild.focus();
    };
    const chip = (text) =>
      h("li.chip", text, button("×", dropping([text]), { "aria-label": `Remove ${text}` }));
    fill(
      chips,
      [...chosen].slice(0, MOST_CHIPS).map(chip),
      !chosen.size && name === "columns" && h("li.muted", "All that hold measurements"),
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
      if (text === box.value.trim()) showMatches(text, found, total);
      return found.map((column) => column.name);
    } catch (error) {
      fill(tally, failure(error));
      return [];
    }
  }

  function showMatches(text, found, total) {
    const isCut = found.length < total;
    const offer = (label, names) => button(label, () => choose(names, true), { class: "quiet" });
    fill(matches, found.map(match));
    fill(
      tally,
      h(
        "span.muted",
        { role: "status" },
        isCut && `The first ${found.length} of `,
        count(total, "column"),
      ),
      isPattern(text)
        ? offer("Use this pattern", [text])
        : total > 1 &&
            !isCut &&
            offer(
              "Choose all of these",
              found.map((column) => column.name),
            ),
    );
  }

  /** Enter takes a pattern as it is, and a name if it leaves no doubt. */
  async function takeTyped(event) {
    event.preventDefault();
    const text = box.value.trim();
    const names = isPattern(text) ? [text] : await search(text);
    const taken = names.length === 1 ? names[0] : names.find((each) => each === text);
    if (!text || !taken) return;
    choose([taken], true);
    if (box.value.trim() !== text) return;
    box.value = "";
    search("");
  }
  showChosen();
  const read = () => (chosen.size ? [...chosen] : undefined);
  return { element: [chips, picker], read, look: name === "columns" && "columns" };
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

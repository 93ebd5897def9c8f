// Tables: of given cells, of a list of resources, and of any table that the API serves.

import { get, latestOnly, path, withQuery } from "../api.js";
import { button, fill, h } from "../dom.js";
import { brief, numberStyle, whole } from "../words.js";
import { download, failure, later } from "./page.js";

const PAGE_ROWS = 20;

/** A cell is an element, a list of them, or any JSON value. */
export function table(name, columns, rows) {
  const styles = columns.map((_, place) => {
    const numbers = rows.map((row) => row[place]).filter((cell) => typeof cell === "number");
    return numbers.length > 0 && numberStyle(numbers);
  });
  const cell = (tag, content, place) => h(tag, { class: styles[place] && "number" }, content);

  function written(value, place) {
    if (typeof value === "number") return styles[place](value);
    return [value].flat().some((part) => part instanceof Node) ? value : brief(value);
  }
  const header = (column, place) => cell("th", column, place);
  const line = (row) =>
    h(
      "tr",
      row.map((value, place) => cell("td", written(value, place), place)),
    );
  return scrolling(name, h("thead", h("tr", columns.map(header))), h("tbody", rows.map(line)));
}

/** It takes the focus, so that the arrow keys can scroll it. */
export const scrolling = (name, ...sections) =>
  h("div.scrolling", { role: "region", "aria-label": name, tabindex: 0 }, h("table", sections));

const asSent = (name, { columns, items }) =>
  table(
    name,
    columns,
    items.map((item) => columns.map((column) => item[column])),
  );

/** A table of the API, a page at a time. */
export function pagedTable(name, url, query = {}, draw = asSent) {
  const [place, position] = [h("div"), h("span.muted", { role: "status" })];
  const previous = button("Previous", () => start > 0 && show(start - PAGE_ROWS));
  const next = button("Next", () => start + PAGE_ROWS < total && show(start + PAGE_ROWS));
  const pager = h("div.pager", { hidden: true }, position, previous, next);
  const fetchPage = latestOnly((cursor) => get(url, { ...query, limit: PAGE_ROWS, cursor }));
  let [start, total] = [0, 0];

  async function show(cursor) {
    try {
      const page = await fetchPage(cursor);
      [start, total] = [cursor, page.total];
      const stop = start + page.items.length;
      fill(place, total ? draw(name, page) : h("p.muted", "No rows."));
      fill(position, `${whole(start + 1)}–${whole(stop)} of ${whole(total)}`);
      previous.ariaDisabled = start === 0;
      next.ariaDisabled = stop >= total;
      pager.hidden = total <= PAGE_ROWS;
    } catch (error) {
      fill(place, failure(error));
    }
  }
  return later(show(0).then(() => [place, pager]));
}

/** Choose one of a resource's tables, to read or download. */
export function tableBrowser(resource, names) {
  const [links, place] = [h("div.actions"), h("div")];
  const choice = h(
    "select",
    { onchange: show },
    names.map((name) => h("option", name)),
  );

  function show() {
    const url = resource + path`/tables/${choice.value}`;
    const link = (label, format) => download(label, withQuery(url, { format }));
    fill(links, link("Download CSV", "csv"), link("Parquet", "parquet"));
    fill(place, pagedTable(choice.value, url));
  }
  show();
  return [h("div.toolbar", h("label.inline", "Table", choice), links), place];
}

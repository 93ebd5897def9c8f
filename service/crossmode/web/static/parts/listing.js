import { get } from "../api.js";
import { button, fill, h } from "../dom.js";
import { failure } from "./page.js";
import { table } from "./table.js";

const PAGE_ITEMS = 50;

/** The newest items of a list, with a button for older ones. `row` gives an item's cells. */
export async function listing({ name, url, query, columns, row }) {
  const [items, place, message] = [[], h("div"), h("div")];
  const showOlder = () => load().catch((error) => fill(message, failure(error)));
  const older = button("Show older", showOlder, { class: "add" });
  let cursor;

  async function load() {
    const asked = cursor;
    const page = await get(url, { ...query, limit: PAGE_ITEMS, cursor });
    if (asked !== cursor) return;
    items.push(...page.items);
    cursor = page.next_cursor;
    older.hidden = !cursor;
    fill(place, table(name, columns, items.map(row)));
  }
  await load();
  return { items, element: [place, message, older] };
}

// How a file was read, and reading it again in another way.

import { get, path, post } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { form } from "../form/form.js";
import { readOptions } from "../form/read-options.js";
import { go } from "../navigation.js";
import { deleteButton } from "../parts/deletion.js";
import { card, download, facts, heading, notices } from "../parts/page.js";
import { searchBox } from "../parts/search.js";
import { pagedTable, table } from "../parts/table.js";
import { tabs } from "../parts/tabs.js";
import { brief, labelOf, when, whole } from "../words.js";

export async function datasetPage({ id }) {
  const url = path`/v1/datasets/${id}`;
  const dataset = await get(url);
  const { file, ...companions } = dataset.files;
  const { id: _, ...otherKeys } = dataset.keys;
  const named = (object, text) =>
    Object.fromEntries(Object.entries(object).map(([key, each]) => [labelOf(key), text(each)]));
  const loss = "Its values and files are removed. Finished jobs keep their results.";
  return [
    heading(dataset.name, {
      back: { href: "#/datasets", label: "Data" },
      actions: [
        file && download("Download", `${url}/file`),
        deleteButton({ name: dataset.name, url, loss, then: "#/datasets" }),
      ],
    }),
    card(
      null,
      facts({
        Rows: whole(dataset.n_rows),
        Columns: whole(dataset.n_columns),
        "Id column": dataset.id_column ?? "none",
        ...named(otherKeys, String),
        Shape: dataset.geometry,
        ...named(companions, (companion) => companion.name),
        Options: brief(dataset.options),
        Added: when(dataset.created_at),
      }),
      notices(dataset.notices),
    ),
    card(
      null,
      tabs({
        Columns: () => columns(url),
        Preview: () => [
          h("p.muted", "The first rows and columns, as they were read. A dash is a missing value."),
          pagedTable("Preview", `${url}/preview`),
        ],
        ...(file && { "Read again": () => rereading(url, dataset) }),
      }),
    ),
  ];
}

function columns(url) {
  const place = h("div");
  const show = (search) =>
    fill(place, pagedTable("Columns", `${url}/columns`, { search }, describe));
  const box = searchBox(show, { placeholder: "Part of a name, or a pattern" });
  return [h("div.toolbar", h("label.inline", "Search", box)), show("")];
}

function describe(name, { items }) {
  function row(column) {
    const range = column.minimum !== null && `${brief(column.minimum)} to ${brief(column.maximum)}`;
    const values = [range, column.levels].filter(Boolean).join("; ");
    const notes = [
      column.missing_codes && `${column.missing_codes} means missing`,
      column.bookkeeping && `${column.bookkeeping}, used only if named`,
    ];
    const clipped = h("span.clipped", { title: values }, values);
    return [column.name, column.kind, column.n_missing, clipped, notes.filter(Boolean).join("; ")];
  }
  return table(name, ["Name", "Kind", "Missing", "Values", "Notes"], items.map(row));
}

function rereading(url, dataset) {
  const options = readOptions(dataset.options);

  async function reread() {
    const made = await post(`${url}/reread`, { options: options.read() });
    announce("The file was read again, into a new dataset.");
    go(path`#/datasets/${made.id}`);
  }
  return form({ "Read again": reread }, (footer) => [
    h("p.muted", "This makes a new dataset from the same file, and keeps this one."),
    options.element,
    footer,
  ]);
}

// The form that uploads files, each into a dataset of its own.

import { path, Problem, send } from "../api.js";
import { fill, fold, h } from "../dom.js";
import { field } from "../form/field.js";
import { form } from "../form/form.js";
import { readOptions } from "../form/read-options.js";
import { bodySchema } from "../openapi.js";
import { notices } from "../parts/page.js";
import { bytes, labelOf, shapeOf } from "../words.js";

const FORMATS =
  "Tables (CSV, Excel, SPSS), arrays (NumPy, MATLAB), images (NIfTI, CIFTI, GIFTI), " +
  "or a zip with a file for each subject.";

export function uploadForm(onUploaded) {
  const zone = dropZone();
  const files = field("Data files", FORMATS, zone);
  const [extras, activity] = [h("div"), h("div")];
  const done = h("ul.uploaded", { "aria-live": "polite" });
  let options, companions;

  function resetExtras() {
    [options, companions] = [readOptions(), companionFields()];
    const grid = h(
      "div.fields",
      companions.map(([, companion]) => companion.element),
    );
    fill(
      extras,
      fold("Reading options", options.element),
      fold("Companion files, such as a mask", grid),
    );
  }

  async function uploadAll() {
    const waiting = files.read("file");
    if (!waiting.length)
      throw new Problem({ errors: [{ field: "file", detail: "Choose a file first." }] });
    for (const file of waiting) {
      const dataset = await upload(file).finally(() => fill(activity));
      done.append(outcome(dataset));
      zone.drop(file);
      await onUploaded();
    }
    // A mask or an option was meant for these files, and must not apply to the next ones.
    resetExtras();
  }

  async function upload(file) {
    const body = new FormData();
    body.set("options", JSON.stringify(options.read()));
    for (const [role, companion] of companions) {
      for (const chosen of companion.read(role)) body.set(role, chosen);
    }
    body.set("file", file);
    const bar = h("progress", { "aria-label": `Uploading ${file.name}` });
    const stage = h("p.muted", { role: "status" }, `Sending ${file.name}…`);
    fill(activity, stage, bar);
    const onProgress = (share) => {
      bar.value = share;
      if (share < 1) return;
      bar.removeAttribute("value");
      fill(stage, `Reading ${file.name}…`);
    };
    return send("POST", "/v1/datasets", body, onProgress).catch((error) => {
      // Of several files, say which one failed.
      const named = (text) => (text.includes(file.name) ? text : `${file.name}: ${text}`);
      const faults = error.errors.length
        ? error.errors
        : [{ field: "file", detail: error.message }];
      const errors = faults.map((fault) => ({ ...fault, detail: named(fault.detail) }));
      throw new Problem({ detail: named(error.message), errors });
    });
  }

  resetExtras();
  return form({ Upload: uploadAll }, (footer) => [files.element, extras, activity, footer, done]);
}

/** The file input itself covers the zone, so dropping, clicking and the keyboard all work. */
function dropZone() {
  const input = h("input", { type: "file", multiple: true, onchange: show });
  const [prompt, element] = [h("div"), h("div.drop")];

  function show() {
    const line = (file) => h("p", h("strong", file.name), " ", h("span.muted", bytes(file.size)));
    const invitation = h("p", "Drop files here, or ", h("span.link", "choose them"));
    fill(prompt, input.files.length ? [...input.files].map(line) : invitation);
  }

  function drop(file) {
    const rest = new DataTransfer();
    for (const other of input.files) if (other !== file) rest.items.add(other);
    input.files = rest.files;
    show();
  }
  for (const name of ["dragenter", "dragleave", "drop"]) {
    input.addEventListener(name, () => element.classList.toggle("over", name === "dragenter"));
  }
  show();
  return { element: fill(element, input, prompt), input, drop, read: () => [...input.files] };
}

function companionFields() {
  const { file, options, ...roles } = bodySchema("/v1/datasets").properties;
  return Object.entries(roles).map(([role, { description }]) => {
    const input = h("input", { type: "file" });
    return [
      role,
      field(labelOf(role), description, { element: input, input, read: () => input.files }),
    ];
  });
}

const outcome = (dataset) =>
  h(
    "li",
    h("strong", dataset.name),
    ` has ${shapeOf(dataset)}. `,
    h("a", { href: path`#/datasets/${dataset.id}` }, "See how it was read"),
    notices(dataset.notices),
  );

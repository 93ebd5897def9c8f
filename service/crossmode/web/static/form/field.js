// A control is { element, read(path) }, and also has `input` if it is a single input.
// `read` returns its value, or undefined if it is left to the default. It may add a `hint` to its
// field's help, or give its field a class as `look`.

import { h, newId, prose } from "../dom.js";

/** Gives a control its label, its help and a place for errors. */
export function field(label, help, control) {
  const { input } = control;
  const hint = h("p.help", { id: newId() }, prose(help), control.hint && ` ${control.hint}`);
  const error = h("div.error", { id: newId(), "aria-live": "polite" });
  let element;
  if (input) {
    input.id = newId();
    const parts = [h("label", { for: input.id }, label), control.element, error, hint];
    const tick = input.type === "checkbox" && "tick";
    element = h("div.field", { class: tick, "data-input": input.id }, parts);
  } else {
    element = h(
      "fieldset",
      { tabindex: -1, class: control.look },
      h("legend", label),
      hint,
      error,
      control.element,
    );
  }
  (input ?? element).setAttribute("aria-describedby", `${error.id} ${hint.id}`);

  function read(path) {
    // A field's path is known only now: it changes as items are added to lists and removed.
    element.dataset.path = path;
    return control.read(path);
  }
  return { element, read };
}

export const within = (path, name) => (path ? `${path}.${name}` : name);

/** Lets the form know of a change that was not made in an input. */
export const changed = (element) => element.dispatchEvent(new Event("change", { bubbles: true }));

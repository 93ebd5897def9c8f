// A form that sends a request, and puts each error of the answer beside its field.

import { fill, h, prose } from "../dom.js";
import { failure } from "../parts/page.js";

/**
 * `actions` gives, by the label of its button, what each does; Enter does the first.
 * `arrange` is given the buttons, with the place for messages, and returns the form's content.
 * `look` is the class of the last button.
 */
export function form(actions, arrange, look = "primary writes") {
  const message = h("div");
  const buttons = Object.keys(actions).map((label) => h("button", { value: label }, label));
  buttons.at(-1).className = look;

  async function onsubmit(event) {
    event.preventDefault();
    if (element.classList.contains("busy")) return;
    element.classList.add("busy");
    clearFaults(element);
    fill(message);
    try {
      await actions[event.submitter.value]();
    } catch (error) {
      fill(message, !showFaults(element, error.errors ?? []) && failure(error));
    } finally {
      element.classList.remove("busy");
    }
  }
  const footer = h("div.submission", message, h("div.actions", buttons));
  const element = h("form", { novalidate: true, onsubmit }, arrange(footer));
  return element;
}

function clearFaults(element) {
  for (const error of element.querySelectorAll(".error")) fill(error);
  for (const input of element.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
}

/** Says whether every fault found its field. */
function showFaults(element, faults) {
  const fields = [...element.querySelectorAll("[data-path]")];
  const marked = faults.map((fault) => {
    // The last match is the innermost.
    const field = fields.findLast(({ dataset }) =>
      `${fault.field}.`.startsWith(`${dataset.path}.`),
    );
    return field && mark(field, fault.detail);
  });
  const first = marked.find(Boolean);
  first?.focus({ preventScroll: true });
  first?.scrollIntoView({ block: "center" });
  return faults.length > 0 && marked.every(Boolean);
}

/** Returns what should take the focus: the field's input, or else the group as a whole. */
function mark(field, detail) {
  field.querySelector(":scope > .error").append(h("p", prose(detail)));
  for (let around = field; (around = around.parentElement.closest("details"));) around.open = true;
  const input = document.getElementById(field.dataset.input) ?? field;
  input.ariaInvalid = "true";
  return input;
}

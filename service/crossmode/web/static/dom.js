// Elements are built here and nowhere else. A string always becomes text, never markup.

/** h("a.button", { href, onclick }, "Open"). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened; null and false are skipped. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

const isShown = (value) => value !== undefined && value !== null && value !== false;

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const fold = (summary, ...children) => h("details", h("summary", summary), children);

/** A sentence from the service, in which `names` are set as code. */
export const prose = (text) =>
  (text ?? "").split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));

let lastId = 0;
export const newId = () => `element-${++lastId}`;

/** Have a screen reader say this, without moving the focus. */
export const announce = (text) => fill(document.getElementById("announcer"), text);

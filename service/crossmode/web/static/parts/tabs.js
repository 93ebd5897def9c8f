import { button, fill, h, newId } from "../dom.js";

/** `panels` gives, by label, the function that draws each. Arrow keys move between them. */
export function tabs(panels) {
  const panel = h("div", { role: "tabpanel", id: newId() });
  const tab = (label, place) =>
    button(label, () => select(place), { role: "tab", id: newId(), "aria-controls": panel.id });
  const buttons = Object.keys(panels).map(tab);

  function select(chosen) {
    buttons.forEach((each, place) => {
      each.ariaSelected = place === chosen;
      each.tabIndex = place === chosen ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", buttons[chosen].id);
    fill(panel, Object.values(panels)[chosen]());
    return buttons[chosen];
  }

  function onkeydown(event) {
    const step = { ArrowRight: 1, ArrowLeft: buttons.length - 1 }[event.key];
    if (step) select((buttons.indexOf(event.target) + step) % buttons.length).focus();
  }
  select(0);
  return [h("div.tabs", { role: "tablist", onkeydown }, buttons), panel];
}

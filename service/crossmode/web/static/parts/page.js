// The small pieces that most pages have.

import { fill, h, prose } from "../dom.js";

export const heading = (title, { lead, back, actions } = {}) =>
  h(
    "header.heading",
    back && h("a.back", { href: back.href }, back.label),
    h("div", h("h1", { tabindex: -1 }, title), lead && h("p.lead", lead)),
    actions && h("div.actions", actions),
  );

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const failure = (error) => h("p.failure", { role: "alert" }, prose(error.message));

export const notices = (sentences) =>
  sentences.length > 0 &&
  h(
    "ul.notices",
    { "aria-label": "Notices" },
    sentences.map((text) => h("li", prose(text))),
  );

/** Named values, side by side. Those that are null are left out. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => (value ?? "") !== "");
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export const statusBadge = (status) => h("span.badge", { class: status }, status);

export const download = (label, href, name) =>
  h("a.button", { href, download: true, "aria-label": name }, label);

/** A place that shows what `content` resolves to, or why it failed. */
export function later(content) {
  const place = h("div", h("p.muted", "Loading…"));
  content.catch(failure).then((shown) => fill(place, shown));
  return place;
}

// Describing elements to Preact. A string only ever becomes a text node, so no tweet can be read as markup.

const isAttributes = (part) => part?.constructor === Object;

/** el("p.note", {title: "attributes"}, "text", [more, children]). A child that is false or null is left out. */
function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const attributes = Object.assign({}, ...parts.filter(isAttributes));
  const className = [...classes, attributes.class].filter(Boolean).join(" ");
  const children = parts.filter((part) => !isAttributes(part));
  return preact.h(tag, { ...attributes, class: className || undefined }, ...children);
}

const byId = (id) => document.getElementById(id);

const panel = (id, title, tools, ...body) =>
  el("section.panel", { id, key: id, "aria-labelledby": `${id}-title` },
    el("div.heading", el("h2", { id: `${id}-title` }, title), tools), body);

/** A titled part of a detail view. */
const part = (title, ...body) => el("section.part", { key: title }, el("h3", title), body);

const note = (...text) => el("p.note", text);
const empty = (...text) => el("p.empty", text);
const figure = (value, caption, ...more) => el("div.figure", el("b", value), el("span", caption), more);

const facts = (entries) =>
  el("dl.facts", entries.filter(Boolean).map(([name, value]) => el("div", el("dt", name), el("dd", value))));

/** Columns are [heading, cell of a row, class]. */
function table(columns, rows, isChosen = () => false) {
  const cell = (row) => ([, show, kind]) => el("td", { class: kind }, show(row));
  return el("table",
    el("thead", el("tr", columns.map(([name, , kind]) => el("th", { scope: "col", class: kind }, name)))),
    el("tbody", rows.map((row) => el(isChosen(row) ? "tr.chosen" : "tr", columns.map(cell(row))))));
}

const largest = (items, measure) =>
  items.reduce((best, item) => (best === undefined || measure(item) > measure(best) ? item : best), undefined);

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

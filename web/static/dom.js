// Building and updating elements. A string only ever becomes a text node, so no tweet can be read as markup.

function fill(node, classes, parts) {
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const part of parts.flat(Infinity)) {
    if (part == null || part === false || part === "") continue;
    if (part.constructor !== Object) node.append(part);
    else for (const [name, value] of Object.entries(part)) if (value != null) node.setAttribute(name, value);
  }
  return node;
}

/** el("p.note", {title: "attributes"}, "text", [more, children]) */
function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, parts);
}

function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

/** Gives `parent` these children by changing only what differs, so that selection and scrolling survive. */
function patch(parent, children) {
  const wanted = children.flat().filter(Boolean);
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old.nodeType === Node.TEXT_NODE) old.data === fresh.data || (old.data = fresh.data);
    else if (!old.isEqualNode(fresh)) {
      for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
      patch(old, [...fresh.childNodes]);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

/** Attributes of a button that sets `view[name]`. */
const sets = (name, value) => ({ type: "button", "data-set": name, "data-value": JSON.stringify(value) });

function choices(name, label, options, chosen) {
  const button = ([value, text]) => el("button", sets(name, value), { "aria-pressed": value === chosen }, text);
  return el("div.choices", { role: "group", "aria-label": label }, Object.entries(options).map(button));
}

const panel = (id, title, tools, ...body) =>
  el("section.panel", { id }, el("div.heading", el("h2", title), tools), body);

const empty = (text) => el("p.empty", text);

const largest = (items, measure) =>
  items.reduce((best, item) => (best === undefined || measure(item) > measure(best) ? item : best), undefined);

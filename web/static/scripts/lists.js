// Lists that hold still while they are being used, and say how much of themselves they show.

const HOLD_MS = 30000; // after the last movement or key, so that a pointer left on a list does not stop it all night
const TOUCH_HOLD_MS = 5000; // a finger has no position between touches, so every list holds
const ANSWER_AGE_MS = 60000; // how far behind the stream a list may be
const PRINTED_ROWS = 20;

const lastInput = { time: -Infinity, touch: false };
const deletions = { count: null, time: -Infinity }; // the stream's count of them, and when it last changed
const shownLists = new Map();

function noteInput(event) {
  lastInput.time = performance.now();
  lastInput.touch = event.pointerType === "touch";
}

function isInUse(name) {
  const section = document.querySelector(`[data-list="${name}"]`)?.closest("section");
  const idle = performance.now() - lastInput.time;
  if (!section || idle > HOLD_MS) return false;
  if (lastInput.touch) return idle < TOUCH_HOLD_MS;
  const selection = getSelection();
  const selected = !selection.isCollapsed && section.contains(selection.anchorNode);
  return selected || section.matches(":hover") || section.querySelector("[data-list] :focus-visible") !== null;
}

/**
 * The first `rows` items or, while the list is in use, those that it showed before, with their latest figures.
 * `question` is whatever the reader chose that made this list: when it changes, so does the list.
 *
 * Gives entries of {id, item}. An item that has left `items` may have left by being deleted, so it is kept only
 * if the stream has had no deletion lately. Otherwise its entry has no item, and only keeps the place.
 */
function steadyEntries(name, question, items, rows, data) {
  const before = shownLists.get(name);
  const now = performance.now();
  if (data.counts.deletes !== (deletions.count ??= data.counts.deletes)) Object.assign(deletions, { count: data.counts.deletes, time: now });
  const current = new Map(items.map((item) => [item.id, { id: item.id, item, listedAt: now }]));
  const departed = (entry) => (deletions.time < entry.listedAt - ANSWER_AGE_MS ? entry : { id: entry.id });
  const holding = before?.question === question && isInUse(name);
  const held = !holding ? [] : before.entries.map((entry) => current.get(entry.id) ?? departed(entry));
  const others = [...current.values()].filter(({ id }) => !held.some((entry) => entry.id === id));
  const entries = [...held, ...others].slice(0, rows);
  shownLists.set(name, { question, entries, shown: true });
  return { entries, behind: entries.some((entry, index) => entry.id !== items[index]?.id) };
}

function forgetUnshownLists() {
  for (const [name, list] of shownLists) {
    if (!list.shown) shownLists.delete(name);
    list.shown = false;
  }
}

/** `row(item, index)` gives a list item, with the item's id as its key. */
function steadyList(name, { question = "", items, rows = Infinity, outdated = false }, data, row) {
  const { entries, behind } = steadyEntries(name, `${question} ${outdated}`, items, rows, data);
  const gap = (id, index) => {
    const height = document.querySelector(`[data-list="${name}"]`)?.children[index]?.getBoundingClientRect().height;
    return el("li.left", { key: id, style: { height: `${height}px` } }, "No longer in this list");
  };
  return el("div.list",
    behind && el("p.held", "Held still while you use it"),
    el("ol.rows", { "data-list": name, "aria-busy": outdated },
      entries.map(({ id, item }, index) => (item ? row(item, index) : gap(id, index)))));
}

/** Attributes of a row that a click opens, unless the click was on a link in it or selected its text. */
const opens = (kind, id, key = id) => ({
  key,
  class: "opens",
  onClick: ({ target }) => {
    if (!target.closest("a, button") && getSelection().isCollapsed) location.hash = detailAddress(kind, id);
  },
});

/** Keeps the row under the pointer where it is, and the focus where it was, while `change` alters the page. */
function keepingPlace(change) {
  const row = performance.now() - lastInput.time < HOLD_MS && document.querySelector("main .rows > li:hover");
  const top = row && row.getBoundingClientRect().top;
  const focused = document.activeElement;
  change();
  const moved = row?.isConnected ? row.getBoundingClientRect().top - top : 0;
  if (Math.abs(moved) >= 1) scrollBy(0, moved);
  if (focused?.isConnected && document.activeElement === document.body) focused.focus({ preventScroll: true });
}

const rowsOf = (name, first) => Math.max(view.rows[name] ?? first, view.printing ? PRINTED_ROWS : 0);

/** Under a list that shows `rows` of the `listed` that it could, which are the first of `total`. */
function listEnd(name, { first, rows, listed, total = listed, noun, order = "top" }) {
  const shown = Math.min(rows, listed);
  const button = (text, wanted) =>
    el("button", { key: text, type: "button", onClick: () => choose({ rows: { ...view.rows, [name]: wanted } }) }, text);
  return (shown < total || shown > first) && el("div.list-end",
    note(shown < total ? `The ${order} ${whole(shown)} of ${count(total, noun)}.` : `All ${count(total, noun)}.`),
    shown > first && button("Show fewer", first),
    shown < listed && button("Show more", shown + 2 * first));
}

/** Under one page of the history's answer. A report holds only the first `listed`. */
function pager({ offset, total, listed = total }, rows, size, noun) {
  const page = Math.floor(offset / size) + 1;
  const toTop = ({ target }) => target.closest("section").scrollIntoView();
  const step = (text, to) => el("a.button", { key: text, href: addressWith({ page: to > 1 ? to : null }), onClick: toTop }, text);
  return el("div.list-end",
    note(rows < total ? `${whole(offset + 1)} to ${whole(offset + rows)} of ${count(total, noun)}.` : `All ${count(total, noun)}.`,
      listed < total && ` This report holds the first ${whole(listed)}.`),
    page > 1 && step("Previous", page - 1),
    offset + rows < listed && step("Next", page + 1));
}

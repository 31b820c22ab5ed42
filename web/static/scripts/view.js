// What the reader has chosen to see. All that is worth sending to a colleague is in the address, after "#?".

const TEXT_CHOICES = ["q", "list", "topics", "tweet", "story", "account", "group", "topic", "draft"];
const NUMBER_CHOICES = ["from", "to", "page"];
const NO_DETAIL = { tweet: null, story: null, account: null, group: null, topic: null, draft: null };
const LATEST_TIME = 253402300800; // the year 10000
const ZONE_KEY = "wowcast.utc";

function readAddress() {
  const given = new URLSearchParams(location.hash.replace(/^#\??/, ""));
  const number = (text) => (text && Number(text) >= 0 && Number(text) < LATEST_TIME ? Math.floor(text) : null);
  return Object.fromEntries([
    ...TEXT_CHOICES.map((name) => [name, given.get(name) || null]),
    ...NUMBER_CHOICES.map((name) => [name, number(given.get(name))]),
  ]);
}

let address = readAddress();

/** The present address with some choices changed. Null takes a choice away. */
function addressWith(changes) {
  const chosen = Object.entries({ ...address, ...changes }).filter(([, value]) => value != null && value !== "");
  return `#?${new URLSearchParams(chosen)}`;
}

const go = (changes) => (location.hash = addressWith(changes));
const detailAddress = (kind, id) => addressWith({ ...NO_DETAIL, [kind]: id });
const filterAddress = (changes) => addressWith({ ...NO_DETAIL, page: null, ...changes });
const searchAddress = (q) => filterAddress({ q, from: null, to: null });
const hasRange = () => address.from != null || address.to != null;
const isFiltered = () => address.q != null || hasRange();

/** Links that choose one of `options`. `changes(name)` is what each does to the address. */
const choices = (label, options, chosen, changes) =>
  el("nav.choices", { "aria-label": label }, Object.entries(options).map(([name, text]) =>
    el("a", { key: name, href: addressWith(changes(name)), "aria-current": name === chosen ? "true" : null }, text)));

/** A term of the query language, such as from:"name". */
const term = (name, value) => `${name}:${/^\w+$/.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`}`;

/** A browser may refuse storage, as in a mail program's preview. The choice then lasts until the page is closed. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// The choices that are this reader's alone.
const view = {
  utc: stored((storage) => storage.getItem(ZONE_KEY)) === "true",
  paused: false,
  printing: false,
  draft: address.q ?? "", // in the search box
  watching: null, // the query, name and budget of the watchlist that is being made
  removing: null, // the name of the watchlist whose removal is yet to be confirmed
  changing: false, // whether a change is on its way
  outcome: null, // of the last change
  triedAt: null, // the `draft` in the address that the next two belong to, so that Back finds them again
  author: null, // of the draft, once it has been typed
  tried: null, // the answer to the wordings that were last sent
  wordings: [""],
  trying: false, // whether an answer is on its way
  shownWording: null, // whose likeliest readers are listed
  rows: {}, // how many rows each list shows, once the reader has asked for more
  cursor: null, // the time that the chart's readout shows
  anchor: null, // the time at which a drag on the chart began
};

function choose(changes) {
  if (Object.entries(changes).every(([name, value]) => view[name] === value)) return;
  Object.assign(view, changes);
  render();
}

function switchZone() {
  stored((storage) => storage.setItem(ZONE_KEY, !view.utc));
  choose({ utc: !view.utc });
}

// The search box, and the line that says what the page is filtered by.

const QUERY_EXAMPLES = [
  ["goal brazil", "all of these words"],
  ['"exit poll"', "a phrase"],
  ["labour OR snp", "either"],
  ["-poll", "without"],
  ["#ge2015  @name", "a hashtag, a mention"],
  ["from:name", "by an account"],
  ["domain:bbc.co.uk", "linking to a site"],
  ["lang:es", "in a language"],
  ["min_retweets:10", "retweeted that often"],
  ["since:2015-04-30T21:00", "posted since, in UTC; also until:"],
];

function searchBox() {
  const search = (text) => (location.hash = filterAddress({ q: text.trim() }));
  const onSubmit = (event) => {
    event.preventDefault();
    search(view.draft);
  };
  const onInput = ({ target }) => {
    choose({ draft: target.value });
    if (!target.value && address.q != null) search("");
  };
  return el("form.search", { role: "search", onSubmit },
    el("input", { id: "query", type: "search", value: view.draft, onInput, placeholder: "Search tweets", "aria-label": "Search tweets" },
      { autocomplete: "off", autocapitalize: "off", spellcheck: false, enterkeyhint: "search", dir: "auto", "aria-keyshortcuts": "/" }),
    el("button", { type: "button", popovertarget: "query-help", "aria-label": "How to search" }, "?"),
    el("div", { id: "query-help", popover: "auto" },
      el("h2", "How to search"),
      facts(QUERY_EXAMPLES.map(([example, meaning]) => [el("code", example), meaning])),
      note("Press / to search from anywhere on the page.")));
}

const matches = () => past.search("matches", { ...activeFilter(), limit: 0 });

/** The server counts its position in code points. */
function queryMistake({ error, position }) {
  const letters = [...(address.q ?? "")];
  return el("section.panel.mistake", { key: "mistake", role: "alert" },
    el("h2", "That search cannot be made"),
    position != null && el("p", el("code", letters.slice(0, position).join(""), el("mark", letters[position] ?? "\u00a0"), letters.slice(position + 1).join(""))),
    el("p", error));
}

function filterLine(data) {
  const { data: found, outdated } = matches();
  const chip = (text, changes) => el("a.chip.removable", { href: filterAddress(changes), title: "Remove this filter" }, text);
  const style = address.from % 60 || address.to % 60 ? "second" : "minute";
  const range = address.to == null ? `since ${dated(address.from ?? data.began)}` : stretch(address.from ?? data.began, address.to, style);
  return el("div.filters", { key: "filters" },
    el("b", { role: "status" }, found && !outdated ? count(found.total, "tweet") : "Tweets"),
    address.q != null && chip(el("bdi", address.q), { q: null }),
    hasRange() && chip(range, { from: null, to: null }),
    el("a", { href: filterAddress({ q: null, from: null, to: null, list: null }) }, data.ended ? "Show everything" : "Back to now"),
    watchButton(data));
}

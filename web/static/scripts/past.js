// Questions about the past. The dashboard puts them to the server's history; a report holds a few answers already.

const NOT_KEPT = { error: "This report does not hold that.", status: 404 };

/** The search box and the stretch chosen on the chart, as the API takes them. */
const filter = () => ({ q: address.q, from: address.from, to: address.to });
const activeFilter = () => ({ ...filter(), active: hasRange() ? 1 : null });

const askAbout = (kind, id) => ask(`${kind}/${id}`, `${kind}/${encodeURIComponent(id)}`);

const served = {
  searchable: () => hasPast(),
  span: () => ask("span", "history"),
  search: (place, parameters) => ask(place, "search", parameters),
  volume: (place, parameters) => ask(place, "volume", parameters),
  alerts: (place, parameters) => ask(place, "history/alerts", parameters),
  stories: (parameters) => ask("stories", "history/stories", parameters),
  links: (parameters) => ask("links", "links", parameters),
  tweet: (id) => askAbout("tweets", id),
  cascade: (id) => askAbout("cascades", id),
  account: (name) => askAbout("accounts", name),
};

const kept = (data) => (data ? { data } : NOT_KEPT);
const keptUnder = (answers, key) => (answers && Object.hasOwn(answers, key) ? answers[key] : null);

/** One page of an answer that the report holds the start of. `listed` is how many it holds. */
const keptPage = (answer, name, { offset = 0, limit }) =>
  kept(answer && { ...answer, offset, listed: answer[name].length, [name]: answer[name].slice(offset, offset + limit) });

const keptRows = () => Object.values(report.searches ?? {}).flatMap((answer) => answer.tweets);

const embedded = {
  searchable: () => false,
  span: () => kept(report.span),
  search: (place, asked) => keptPage(keptUnder(report.searches, asked.q ?? asked.sort), "tweets", asked),
  volume: () => NOT_KEPT,
  alerts: (place, asked) => keptPage(keptUnder(report.alerts, asked.kind), "alerts", asked),
  stories: () => NOT_KEPT,
  links: (asked) => keptPage(report.links, "links", asked),
  tweet: (id) => kept(keptUnder(report.tweets, id) ?? keptRows().find((row) => row.id === id)),
  cascade: (id) => kept(keptUnder(report.cascades, id)),
  account: () => NOT_KEPT,
};

const past = report ? embedded : served;

/** Whether there is a history behind the page, or may turn out to be. */
const hasPast = () => past.span().status === undefined;

/** What to show in the place of an answer that has not come. */
const awaiting = (answer) => (answer.error ? empty(answer.error) : el("p.empty", { "aria-busy": true }, "Loading…"));

// The watchlists side by side, and what their readers were told.

const FIRST_NOTIFICATIONS = 3;

/** The search that finds a watchlist's tweets, or "" for the whole stream. */
function watchlistQuery({ query, without_accounts, without_words }) {
  const accounts = without_accounts.map((account) => `-${term("from", account)}`);
  const words = without_words.map((word) => `-"${word.replace(/["\\]/g, "\\$&")}"`);
  const leftOut = [...accounts, ...words];
  return [query.trim() && (leftOut.length ? `(${query})` : query), ...leftOut].filter(Boolean).join(" ");
}

function watchlistName(watchlist) {
  const query = watchlistQuery(watchlist);
  const name = el("bdi", watchlist.name);
  return query && past.searchable() ? el("a", { href: searchAddress(query), title: "Show its chart, stories and tweets" }, name) : name;
}

const withButtons = (watchlist) => [watchlistName(watchlist), watchlistButtons(watchlist)];

const WATCHLIST_COLUMNS = [
  ["Watchlist", watchlistName],
  ["Tweets", (each) => whole(each.tweets), "number"],
  ["Retweets", (each) => whole(each.retweets), "number"],
  ["Last hour", (each) => (each.muted ? "muted" : `${each.last_hour} of ${each.per_hour}`), "number"],
];

const notificationRow = (notification, data) =>
  el("li.notification", { key: notification.id },
    el("h3", { dir: "auto" }, notification.title),
    el("div.quote", notification.body.split("\n").filter(Boolean).map(tweetText)),
    el("p.byline", el("span", el("bdi", notification.watchlist)), el("span", when(notification.time, data))));

function watchlistPanel(data) {
  if (isFiltered() || !data.watchlists?.length) return null;
  const items = data.notifications.toReversed();
  const rows = rowsOf("notifications", FIRST_NOTIFICATIONS);
  const total = sum(data.watchlists, (each) => each.notifications);
  return panel("watchlists", "Watchlists and notifications", null,
    table(mayChange(data) ? [["Watchlist", withButtons], ...WATCHLIST_COLUMNS.slice(1)] : WATCHLIST_COLUMNS, data.watchlists),
    changeOutcome("panel"),
    items.length ? steadyList("notifications", { items, rows }, data, (each) => notificationRow(each, data)) : empty("Nothing has been worth a notification."),
    listEnd("notifications", { first: FIRST_NOTIFICATIONS, rows, listed: items.length, total: Math.max(total, items.length), noun: "notification", order: "latest" }));
}

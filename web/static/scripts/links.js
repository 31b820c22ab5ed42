// The most shared links.

const FIRST_LINKS = 5;
const MOST_LINKS = 50;

function linkRow({ link, tweets, retweets }) {
  const name = el("bdi", bareLink(link));
  return el("li.link", { key: link },
    past.searchable() ? el("a.title", { href: searchAddress(term("link", link)), title: "Show its tweets" }, name) : el("span.title", name),
    el("p.byline",
      tweets != null && el("span", count(tweets, "tweet")),
      retweets != null && el("span", count(retweets, "retweet")),
      webLink(link, "Visit\u00a0↗")));
}

function linkPanel(data) {
  if (!hasPast()) return null;
  const answer = past.links({ ...activeFilter(), limit: MOST_LINKS });
  const items = answer.data?.links.map((link) => ({ ...link, id: link.link }));
  const rows = rowsOf("links", FIRST_LINKS);
  return panel("links", "Most shared links", null,
    !items ? awaiting(answer) : !items.length ? empty(isFiltered() ? "No matching tweet has a link." : "No links were seen.") : [
      steadyList("links", { question: JSON.stringify(filter()), items, rows, outdated: answer.outdated }, data, linkRow),
      listEnd("links", { first: FIRST_LINKS, rows, listed: items.length, total: answer.data.total, noun: "link" }),
    ]);
}

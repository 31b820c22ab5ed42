// The panel of tweets: the snapshot's short lists of what is happening, and the history's pages of everything.

const FIRST_TWEETS = 8;
const PAGE_SIZE = 10;

const LIST_NAMES = {
  rising: "Rising",
  went_viral: "Went viral",
  surprising: "Surprising",
  alerts: "Alerts",
  pile_ons: "Pile-ons",
  total: "Most retweeted",
  first_hour: "First hour",
  pace: "Pace",
  latest: "Latest",
};

/** The lists that can be had, the usual one first. Only the history's can be filtered. */
function availableLists(data) {
  const sorts = ["total", ...(hasPast() ? ["first_hour"] : []), ...(past.searchable() ? ["pace", "latest"] : [])];
  const alerts = hasPast() ? ["alerts", ...(data.counts.pile_on_alerts ? ["pile_ons"] : [])] : [];
  if (isFiltered()) return [...sorts, ...alerts];
  const found = ["went_viral", ...alerts, "surprising"];
  return data.ended ? [...sorts, ...found] : ["rising", ...found, ...sorts];
}

function thresholdWords({ viral, viral_range: range }) {
  if (!range) return "The count that makes a tweet viral is not set: that takes more tweets.";
  if (range[0] === range[1]) return `Viral means ${count(viral, "retweet")} or more within an hour.`;
  return `Viral has meant from ${whole(range[0])} to ${count(range[1], "retweet")} within an hour; each tweet shows its own.`;
}

function snapshotList(name, data) {
  const [about, nothing] = {
    rising: [`The next to take off, and those with most retweets to come. Ranges are 80%. ${thresholdWords(data)}`, "No tweet of the last hour is picking up retweets."],
    went_viral: [`Largest first. ${thresholdWords(data)}`, data.ended ? "No tweet went viral." : "No tweet has gone viral yet."],
    most_retweeted: ["By the accounts seen to retweet.", "No retweets were seen."],
    surprising: [`By a score: how far a tweet's wows exceed the usual for its length and language, weighted a little by retweets. ${WOWS}`, "No tweet stood out from the stream."],
  }[name];
  const row = (tweet) => name === "surprising"
    ? tweetRow(tweet, data, wordList(tweet.words.slice(0, 3).map((word) => word.text)),
        [figure(rough(tweet.interest), "surprise score"), totalFigure(tweet, data)])
    : tweetRow(tweet, data, !data.ended && againstUsual(tweet), [totalFigure(tweet, data, dayWords(tweet, data)), hourFigure(tweet, data), verdictFigure(tweet, data)]);
  const rows = rowsOf(name, FIRST_TWEETS);
  const items = name === "rising" ? withinRows(data.rising, nextToTakeOff(data), rows) : data[name];
  const total = Math.max(data.list_totals[name] ?? 0, items.length);
  return [
    note(about),
    items.length ? steadyList("tweets", { question: name, items, rows }, data, row) : empty(nothing),
    listEnd(name, { first: FIRST_TWEETS, rows, listed: items.length, total, noun: "tweet" }),
  ];
}

/** The list, with `wanted` moved to its top if it would be below the first `rows`. */
const withinRows = (items, wanted, rows) =>
  items.indexOf(wanted) < rows ? items : [wanted, ...items.filter((item) => item !== wanted)];

function pageAsked() {
  const limit = view.printing && report ? PRINTED_ROWS : PAGE_SIZE;
  return { limit, offset: limit > PAGE_SIZE ? 0 : (Math.max(1, address.page ?? 1) - 1) * limit };
}

function pagedList(about, answer, items, noun, data, row) {
  const { limit, offset } = pageAsked();
  const question = JSON.stringify([filter(), address.list, offset]);
  const beyond = ["There are not that many. ", el("a", { href: addressWith({ page: null }) }, "Go to the first page")];
  return [
    note(about),
    !items ? awaiting(answer) : !items.length ? empty(answer.data.total ? beyond : `No ${plural(0, noun)}${isFiltered() ? " match" : ""}.`) : [
      steadyList("tweets", { question, items, outdated: answer.outdated }, data, row),
      pager({ offset, ...answer.data }, items.length, limit, noun),
    ],
  ];
}

function searchList(sort, data) {
  const answer = past.search("tweets", { ...(sort === "latest" ? filter() : activeFilter()), sort, ...pageAsked() });
  const about = {
    total: hasRange() ? "Tweets posted or retweeted in this stretch, by their retweets in it." : "By the accounts seen to retweet, however long after.",
    first_hour: "By the retweets seen within an hour of posting.",
    pace: `By retweets a minute, over the last ten minutes${hasRange() ? " of this stretch" : data.ended ? " of the run" : ""}.`,
    latest: "The most lately posted first.",
  }[sort];
  const row = (tweet) => tweetRow(tweet, data, findTweet(data, tweet.id)?.viral_at != null && el("span.tag.viral", "Viral"), [
    sort === "total" && tweet.retweets_in_range != null && figure(short(tweet.retweets_in_range), "in this stretch"),
    sort === "pace" && figure(rough(tweet.pace), "a minute"),
    totalFigure(tweet, data),
    firstHourFigure(tweet, data),
  ]);
  return pagedList(about, answer, answer.data?.tweets.map((each) => fromHistory(each, data)), "tweet", data, row);
}

function outcomeFigure(alert, data) {
  if (alert.outcome === "viral") {
    return figure(el("span.hot", "Viral"), alert.viral && `reached ${whole(alert.viral)}`, el("span", leadWords(alert.lead)));
  }
  if (alert.outcome === "fizzled") return figure("Not viral", alert.viral && `short of ${whole(alert.viral)}`, el("span", "a false alert"));
  return alert.outcome ? figure("Deleted", "before it was settled") : figure("Open", data.ended ? "when the run ended" : "not settled yet");
}

function pileOnFigures(alert) {
  const asOf = el("span", alert.status === "firing" ? "at the alert" : "when it ended");
  return [
    figure(short(alert.quotes), plural(alert.quotes, "quote"), asOf),
    figure(short(alert.replies), plural(alert.replies, "reply")),
    figure(short(alert.total), plural(alert.total, "retweet")),
  ];
}

const ALERT_LISTS = {
  alerts: { kind: "viral", figures: outcomeFigure, about: "Every alert that a tweet was likely to go viral, latest first." },
  pile_ons: {
    kind: "pile_on",
    figures: pileOnFigures,
    about: "Tweets that many accounts quoted or replied to, and few retweeted, latest first.",
  },
};

function alertList(list, data) {
  const { kind, figures, about } = ALERT_LISTS[list];
  const answer = past.alerts(list, { ...filter(), kind, ...pageAsked() });
  const row = (alert) => el("li.tweet", opens("tweet", alert.tweet_id, alert.id),
    el("div.said",
      el("p.byline", handle(alert.user, alert.user_id),
        el("a.opener", { href: detailAddress("tweet", alert.tweet_id) }, `alert at ${timeAndAge(alert.fired, data)}`), shareMarks(alert)),
      tweetText(alert.text)),
    el("div.figures", figures(alert, data)));
  const items = answer.data?.alerts.map((alert, index) => (alert.tweet_id ? alert : { ...alert, id: `${alert.id}${index}` }));
  return pagedList(about, answer, items, "alert", data, row);
}

function tweetPanel(data) {
  const lists = availableLists(data);
  const list = lists.includes(address.list) ? address.list : lists[0];
  const options = Object.fromEntries(lists.map((name) => [name, LIST_NAMES[name]]));
  let body;
  if (SNAPSHOT_LISTS.includes(list)) body = snapshotList(list, data);
  else if (!hasPast()) body = snapshotList("most_retweeted", data);
  else body = list in ALERT_LISTS ? alertList(list, data) : searchList(list, data);
  return panel("tweets", "Tweets", choices("Which tweets", options, list, (name) => ({ list: name, page: null })), body);
}

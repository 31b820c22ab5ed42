// A tweet as a row, and the words for how it is doing.
//
// Tweets are in the snapshot's form: `total` is every account seen to retweet, `reported` is the source's own total
// if that is larger, and `first_seen` is set if the tweet's earlier life was not observed. A snapshot's tweet also
// has `retweets` and a forecast, which are about "its hour".

function fromHistory(row, data) {
  const startUnseen = row.time == null || (!row.posted && row.time < data.began);
  return {
    ...row,
    time: row.time ?? row.seen,
    dated: row.time != null,
    total: row.retweets,
    reported: row.source_retweets > row.retweets ? row.source_retweets : null,
    first_seen: startUnseen ? row.seen : null,
  };
}

const fromStory = (tweet, data) => ({ ...tweet, total: tweet.retweets, first_seen: tweet.time < data.began ? data.began : null });

const SNAPSHOT_LISTS = ["rising", "went_viral", "most_retweeted", "surprising"];
const findTweet = (data, id) => SNAPSHOT_LISTS.flatMap((name) => data[name]).find((tweet) => tweet.id === id);

/** A tweet's hour runs from its posting or, if it was old when first seen or took off later, from then. */
const hourStart = (tweet) => tweet.joined_at ?? tweet.time;
const hourIsOver = (tweet, data) => data.time - hourStart(tweet) >= HOUR;

function againstUsual(tweet) {
  if (tweet.usual == null) return null;
  const times = tweet.forecast / Math.max(1, tweet.usual);
  if (tweet.usual < 1) return "the author is seldom retweeted";
  if (times >= 1.5) return `${rough(times)}× the author's usual`;
  return times > 0.67 ? "about the author's usual" : `below the author's usual ${rough(tweet.usual)}`;
}

const leadWords = (lead) => (lead >= 1 ? `alert ${duration(lead)} earlier` : "alert came no earlier");

function warning(tweet) {
  if (tweet.already_viral) return "already when first seen";
  return tweet.alerted_at == null ? "no alert" : leadWords(tweet.viral_at - tweet.alerted_at);
}

const seenWords = (tweet, data) =>
  plural(tweet.total, "retweet") + (tweet.first_seen != null ? ` seen since ${when(tweet.first_seen, data)}` : tweet.reported != null ? " seen" : "");

const sourceWords = (tweet) => tweet.reported != null && `source says ${short(tweet.reported)}`;

/** What was seen and since when, beside the source's total. */
const totalFigure = (tweet, data, ...more) => figure(short(tweet.total), seenWords(tweet, data), el("span", sourceWords(tweet)), more);

/** A count within the hour is the source's, where that is higher than what was seen. */
function hourFigure(tweet, data) {
  const hour = tweet.joined_at == null ? "first hour" : `hour from ${when(tweet.joined_at, data)}`;
  const bySource = tweet.reported != null && el("span", "by the source's count");
  if (hourIsOver(tweet, data)) return figure(short(tweet.retweets), `in the ${hour}`, bySource);
  if (data.ended) return figure(short(tweet.retweets), `in ${duration(Math.min(data.time - hourStart(tweet), HOUR - 60))} of the ${hour}`, bySource);
  return figure(short(tweet.forecast), `forecast, ${hour}`, el("span", `${short(tweet.low)} to ${short(tweet.high)}`));
}

const hasDayAhead = (tweet, data) => tweet.forecast_24h != null && !data.ended;

const dayFigure = (tweet, data) => hasDayAhead(tweet, data) &&
  figure(short(tweet.forecast_24h), "forecast, first 24 hours", el("span", `${short(tweet.low_24h)} to ${short(tweet.high_24h)}`));

/** For a list, which has no room for the range. */
const dayWords = (tweet, data) => hasDayAhead(tweet, data) && el("span", `about ${short(tweet.forecast_24h)} at 24 hours`);

/** Each tweet is judged by the threshold that it had, which need not be today's. */
function verdictFigure(tweet, data) {
  const threshold = tweet.viral > 0 && whole(tweet.viral);
  if (tweet.viral_at != null) {
    return figure(el("span.hot", "Viral"), threshold && `reached ${threshold}`, el("span", warning(tweet)));
  }
  if (!threshold) return figure(UNKNOWN, "no threshold was set");
  if (hourIsOver(tweet, data)) {
    return figure("Not viral", `short of ${threshold}`, tweet.alerted_at != null && el("span", "a false alert"));
  }
  const tone = tweet.p_viral >= data.alert_probability ? "hot" : "";
  return figure(chance(tweet.p_viral), `chance of ${threshold}${data.ended ? ", at the end" : ""}`, bar(tweet.p_viral, tone));
}

function firstHourFigure(tweet, data) {
  if (tweet.first_seen != null) return figure(tweet.retweets_1h ? `${short(tweet.retweets_1h)}+` : UNKNOWN, "first hour not seen whole");
  const age = data.time - tweet.time;
  return figure(short(tweet.retweets_1h), `seen in its first ${age >= HOUR ? "hour" : duration(Math.min(age, HOUR - 60))}`);
}

const postedWords = (tweet, data, style) => `${tweet.dated === false ? "first seen " : ""}${timeAndAge(tweet.time, data, style)}`;

/** The time is the link that opens the tweet, as on the networks themselves. */
const byline = (tweet, data, ...more) =>
  el("p.byline",
    handle(tweet.user, tweet.user_id),
    el("a.opener", { href: detailAddress("tweet", tweet.id), title: "Open this tweet" }, postedWords(tweet, data)),
    more, shareMarks(tweet));

const tweetRow = (tweet, data, remark, figures) =>
  el("li.tweet", opens("tweet", tweet.id),
    el("div.said", byline(tweet, data, el("span", remark)), tweetText(tweet.text)),
    el("div.figures", figures));

/** A short list inside a detail view. */
const briefTweets = (name, tweets, data) =>
  steadyList(name, { question: location.hash, items: tweets }, data, (tweet) => tweetRow(tweet, data, null, totalFigure(tweet, data)));

/** Under a short list: how much it leaves out, and the search that gives all. */
const moreInSearch = (shown, total, noun, q) =>
  el("div.list-end",
    shown < total && note(`The top ${whole(shown)} of ${count(total, noun)}.`),
    past.searchable() && el("a.button", { href: searchAddress(q) }, "Show all in search"));

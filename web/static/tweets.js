// Tweets: the lists, and one tweet in detail.

const LISTS = { rising: "Rising", went_viral: "Went viral", surprising: "Most surprising" };
const FIRST_TWEETS = 6;

const findTweet = (data, id) => Object.keys(LISTS).flatMap((name) => data[name]).find((tweet) => tweet.id === id);
const hourIsOver = (tweet, data) => data.time - hourStart(tweet) >= HOUR;
const range = (tweet) => `${short(tweet.low)} to ${short(tweet.high)}`;

function againstUsual(tweet) {
  if (tweet.usual == null) return null;
  const times = tweet.forecast / Math.max(1, tweet.usual);
  if (tweet.usual < 1) return "the author is seldom retweeted";
  if (times >= 1.5) return `${rough(times)}× the author's usual`;
  return times > 0.67 ? "about the author's usual" : `below the author's usual ${rough(tweet.usual)}`;
}

function warning(tweet) {
  if (tweet.alerted_at == null) return "no alert";
  const lead = tweet.viral_at - tweet.alerted_at;
  return lead >= 1 ? `alert ${duration(lead)} earlier` : "alert as it happened";
}

const figure = (value, caption, ...more) => el("div.figure", el("b", value), el("span", caption), more);

function tweetFigures(tweet, data, list) {
  const over = hourIsOver(tweet, data);
  const likely = tweet.p_viral >= data.alert_probability;
  let outlook = figure(chance(tweet.p_viral), "chance of viral", bar(tweet.p_viral, likely ? ".hot" : ""));
  if (tweet.viral_at != null) outlook = figure(el("span.hot", "Viral"), warning(tweet));
  else if (over) outlook = figure("Not viral", tweet.alerted_at == null ? "no alert" : "a false alert");
  let middle = figure(short(tweet.forecast), `forecast, ${range(tweet)}`);
  if (over && tweet.viral_at != null) middle = figure(duration(tweet.viral_at - hourStart(tweet)), "to go viral");
  if (list === "surprising" || (over && tweet.viral_at == null)) middle = figure(rough(tweet.surprise), "wows of surprise");
  return el("div.figures", figure(short(tweet.retweets), over ? "retweets in 1\u00a0h" : "retweets so far"), middle, outlook);
}

const byline = (tweet, data, ...more) =>
  el("p.byline", handle(tweet.user), el("span", ago(tweet.time, data)), more, outLink(tweet.url));

const opener = (tweet) => el("button.opener", sets("tweet", tweet.id), { "aria-label": `Details of the tweet by ${tweet.user}` });

function tweetRow(tweet, data, list) {
  const note = list === "surprising" ? wordList(tweet.words.slice(0, 3).map((word) => word.text)) : againstUsual(tweet);
  return el("li.tweet",
    opener(tweet),
    el("div.said", byline(tweet, data, el("span", note)), tweetText(tweet.text)),
    tweetFigures(tweet, data, list));
}

/** A button that shows the rest of a list, if there is a rest. */
function showAll(name, total, first) {
  return total > first && el("button.more", sets(name, !view[name]), view[name] ? "Show fewer" : `Show all ${total}`);
}

function tweetPanel(data) {
  const list = view.list ?? (data.state === "finished" && data.went_viral.length ? "went_viral" : "rising");
  const tweets = data[list];
  const nothing = {
    rising: "No tweet of the last hour is picking up retweets.",
    went_viral: `No tweet has reached ${count(data.viral, "retweet")} within its first hour.`,
    surprising: "No tweet has stood out from the stream.",
  };
  return panel("tweets", "Tweets", choices("list", "Which tweets", LISTS, list),
    el("p.note", `Viral means ${count(data.viral, "retweet")} or more within an hour. Forecasts are for that hour, with an 80% range.`),
    tweets.length
      ? el("ol.rows", tweets.slice(0, view.allTweets ? Infinity : FIRST_TWEETS).map((tweet) => tweetRow(tweet, data, list)))
      : empty(nothing[list]),
    showAll("allTweets", tweets.length, FIRST_TWEETS));
}

function surprisingWords(tweet) {
  const most = Math.max(...tweet.words.map((word) => word.wows));
  const row = (word) => [el("dt", el("bdi", word.text)), el("dd", bar(word.wows / most, ".warm"), rough(word.wows))];
  return el("section", el("h3", "What made it surprising"),
    el("p.note", `${rough(tweet.surprise)} wows against what the stream had been saying.`),
    tweet.words.length ? el("dl.bars", tweet.words.map(row)) : empty("No word stood out."));
}

/** V2S's factors multiply, so they are drawn on a log scale, to either side of an ordinary tweet. */
function factors(tweet) {
  const heading = el("h3", "Author, topic or audience?");
  if (tweet.author_lift == null) return el("section", heading, empty("None of this author's readers were known when it was posted."));
  const lifts = { Author: tweet.author_lift, Topic: tweet.topic_lift, Audience: tweet.audience_lift };
  const log = (lift) => Math.log2(Math.max(lift, 0.01));
  const reach = Math.max(1, ...Object.values(lifts).map((lift) => Math.abs(log(lift))));
  const row = ([name, lift]) => {
    const length = (50 * log(lift)) / reach;
    return [el("dt", name), el("dd",
      svg("svg.bar", { "aria-hidden": true }, svg("rect.track", { width: "100%" }),
        svg(length < 0 ? "rect.fill.low" : "rect.fill", { x: `${50 + Math.min(0, length)}%`, width: `${Math.abs(length)}%` }),
        svg("rect.axis", { x: "50%", width: 1 })),
      `${lift.toFixed(lift < 10 ? 2 : 0)}×`)];
  };
  return el("section", heading,
    el("p.note", `How each multiplies the chance of a retweet from its ${count(tweet.audience, "known reader")}. 1× is ordinary.`),
    el("dl.bars", Object.entries(lifts).map(row)));
}

function tweetDetail(data, width) {
  const tweet = findTweet(data, view.tweet);
  const close = el("button.close", sets("tweet", null), "Close");
  // No copy is kept of a tweet that has left the lists, because it may have left by being deleted.
  if (!tweet) return el("div.sheet", close, empty("This tweet is no longer among those that are listed."));
  const topic = data.topics.find((each) => each.number === tweet.topic);
  return el("div.sheet", close,
    byline(tweet, data, el("span", againstUsual(tweet) ?? "no history for this author")),
    tweetText(tweet.text),
    tweetFigures(tweet, data),
    el("section", el("h3", `Retweets in ${hourName(tweet)}`), curveChart(tweet, data, width)),
    el("div.pair", surprisingWords(tweet), factors(tweet)),
    el("p.note", topic && ["Topic: ", wordList(topic.words.slice(0, 6)), el("br")], "Id: ", el("bdi", tweet.id)));
}

// One tweet in detail: how it spread, who spread it, and what was forecast.

const pin = (at, text, right, bottom) =>
  el("g.mark",
    el("line", { x1: at, x2: at, y1: 6, y2: bottom }),
    el("circle", { cx: at, cy: 6, r: 3.5 }),
    at < right - 50 ? el("text", { x: at + 7, y: 10 }, text) : el("text.end", { x: at - 7, y: 10 }, text));

/** The accounts seen to retweet, from when the tweet was first seen. */
function spreadChart({ spread, alerts }, width) {
  const [from, last] = [spread[0].time, spread.at(-1)];
  const to = Math.max(last.time, from + 60);
  const most = ceiling(Math.max(2, ...spread.map((point) => point.retweets)));
  const x = scale(from, to, AXIS_WIDTH, width - 4);
  const y = scale(0, most, 150, 16);
  const steps = spread.flatMap((point, index) => [[x(point.time), y(spread[index - 1]?.retweets ?? point.retweets)], [x(point.time), y(point.retweets)]]);
  const fired = alerts.filter((alert) => alert.kind === "viral" && alert.fired >= from && alert.fired <= to);
  return chart(width, 170, `${count(last.retweets, "retweet")} seen from ${stretch(from, last.time)}`,
    gridLines([0, most / 2, most].filter(Number.isInteger), y, width),
    el("path.under", { d: trace([[x(from), y(0)], ...steps, [x(last.time), y(0)]]) }),
    el("path.actual", { d: trace(steps) }),
    el("circle.now", { cx: x(last.time), cy: y(last.retweets), r: 3.5 }),
    fired.map((alert) => pin(x(alert.fired), "alert", width, y(0))),
    timeAxis(from, to, x, 167));
}

/** One tweet's hour: what was seen, what was forecast along the way, and the range from here on. */
function hourChart(tweet, data, width) {
  const age = clamp(data.time - hourStart(tweet), 0, HOUR);
  const curve = [...tweet.curve.filter((point) => point.age < age), { ...tweet, age }];
  const ahead = age < HOUR && !data.ended;
  const highest = Math.max(2, ahead ? tweet.high : 0, tweet.retweets, ...curve.map((point) => point.forecast));
  const most = ceiling(tweet.viral < 3 * highest ? Math.max(highest, tweet.viral) : highest);
  const right = width - 4;
  const x = scale(0, HOUR, AXIS_WIDTH, right);
  const y = scale(0, most, 150, 16);
  const at = (seconds, retweets) => [x(seconds), y(retweets)];
  const minutes = (minute) => el(minute < 60 ? "text.middle" : "text.end", { x: x(minute * 60), y: 167 }, `${minute} min`);
  return [
    chart(width, 170, "Retweets and forecast over the hour",
      gridLines([0, most / 2, most].filter(Number.isInteger), y, right),
      [0, 15, 30, 45, 60].map(minutes),
      ahead && el("path.range", { d: trace([at(age, tweet.retweets), at(HOUR, tweet.high), at(HOUR, tweet.low)]) }),
      tweet.viral > 0 && tweet.viral <= most && [
        el("line.threshold", { x1: AXIS_WIDTH, x2: right, y1: y(tweet.viral), y2: y(tweet.viral) }),
        el("text.end.hot", { x: right, y: y(tweet.viral) - 4 }, `viral: ${whole(tweet.viral)}`),
      ],
      tweet.alerted_at != null && pin(x(clamp(tweet.alerted_at - hourStart(tweet), 0, HOUR)), "alert", right, y(0)),
      el("path.forecast", { d: trace(curve.map((point) => at(point.age, point.forecast))) }),
      el("path.actual", { d: trace(curve.map((point) => at(point.age, point.retweets))) }),
      el("circle.now", { cx: x(age), cy: y(tweet.retweets), r: 3.5 })),
    legend({ tweets: tweet.reported == null ? "retweets" : "retweets, by the source's count", forecast: "the hour's forecast, as it stood", retweets: ahead && "80% range" }),
  ];
}

const withRange = (forecast, low, high) => `${whole(forecast)} (${short(low)} to ${short(high)})`;

/** The row at one hour is of the day alone. */
const forecastTable = (forecasts) => [
  table([
    ["At the age of", (row) => duration(row.age)],
    ["Retweets seen", (row) => whole(row.retweets), "number"],
    ["Forecast for the hour", (row) => row.age < HOUR && withRange(row.forecast, row.low, row.high), "number"],
    ["For 24 hours", (row) => withRange(row.forecast_24h, row.low_24h, row.high_24h), "number"],
    ["Chance of viral", (row) => row.age < HOUR && (row.viral > 0 ? `${chance(row.p_viral)} of ${whole(row.viral)}` : UNKNOWN), "number"],
  ], forecasts),
  note("Ranges are 80%."),
];

const people = (accounts, ...columns) =>
  table([
    ["Account", (each) => handle(each.user, each.user_id), "name"],
    ["Followers", (each) => short(each.followers), "number"],
    ...columns,
  ], accounts);

function amplifiers(known, data) {
  const list = (title, accounts) => accounts?.length > 0 && part(title,
    people(accounts, ["Retweeted", (each) => when(each.time, data, "second"), "number"]),
    accounts.length < known.total && note(`${whole(accounts.length)} of ${count(known.total, "account")}.`));
  const withFollowers = known.largest_amplifiers?.filter((each) => each.followers != null);
  return known.first_amplifiers?.length > 0 &&
    el("div.pair", list("First to retweet", known.first_amplifiers), list("Largest to retweet", withFollowers));
}

function responses(title, noun, rows, total, q, data) {
  return rows?.length > 0 && part(title,
    briefTweets(noun, rows.map((row) => fromHistory(row, data)), data),
    rows.length < total && moreInSearch(rows.length, total, noun, q));
}

function surprisingWords(tweet) {
  const most = Math.max(...tweet.words.map((word) => word.wows));
  const row = (word) => [el("dt", el("bdi", word.text)), el("dd", bar(word.wows / most, "warm"), rough(word.wows))];
  return tweet.words.length > 0 && part("What made it surprising",
    note(`${rough(tweet.surprise)} wows against what the stream had been saying. ${WOWS}`),
    el("dl.bars", tweet.words.map(row)));
}

/** V2S's factors multiply, so they are drawn on a log scale, to either side of an ordinary tweet. */
function factors(tweet) {
  if (tweet.author_lift == null) return null;
  const lifts = { Author: tweet.author_lift, Topic: tweet.topic_lift, Audience: tweet.audience_lift };
  const log = (lift) => Math.log2(Math.max(lift, 0.01));
  const reach = Math.max(1, ...Object.values(lifts).map((lift) => Math.abs(log(lift))));
  const row = ([name, lift]) => {
    const length = (50 * log(lift)) / reach;
    const style = { marginLeft: `${50 + Math.min(0, length)}%`, width: `${Math.abs(length)}%` };
    return [el("dt", name), el("dd",
      el("span.bar.centred", { "aria-hidden": true }, el(length < 0 ? "i.low" : "i", { style })),
      `${lift.toFixed(lift < 10 ? 2 : 0)}×`)];
  };
  return part("Author, topic or audience?",
    note(`How each multiplies the chance of a retweet from its ${count(tweet.audience, "known reader")}: followers, `,
      "and those who have retweeted or often mentioned the author. 1× is ordinary."),
    el("dl.bars", Object.entries(lifts).map(row)));
}

/** A report holds no more of a moment's, story's, group's or alert's tweet than is shown with that. */
function mentionedTweet(data, id) {
  const news = [...data.moments, ...data.groups, ...Object.values(report?.alerts ?? {}).flatMap((kind) => kind.alerts)]
    .find((each) => each.tweet_id === id);
  const told = data.stories.flatMap((story) => [story.first ?? [], story.leading].flat()).find((tweet) => tweet.id === id);
  return told ? fromStory(told, data) : news && { id, user: news.user, text: news.text, url: news.url, story: news.story };
}

/** `known` is the history's account of the tweet, and `current` the snapshot's, while it is in one of those lists. */
function tweetDetail(id, data) {
  const answer = hasPast() ? past.tweet(id) : { error: "This tweet is no longer among those that are listed." };
  const known = answer.data && fromHistory(answer.data, data);
  const current = findTweet(data, id);
  if (!known && !current && !answer.error) return awaiting(answer);
  const tweet = current ? { ...known, ...current } : (known ?? mentionedTweet(data, id));
  if (!tweet) return awaiting(answer);
  const width = widthOf("detail");
  const inHour = current && !hourIsOver(current, data) && !data.ended;
  const hasSpread = known?.spread?.length > 1 && known.total > 0;
  const forecastPart = current
    ? part(current.joined_at == null ? "Its first hour" : `The hour from ${when(current.joined_at, data)}`, hourChart(current, data, width))
    : known?.forecasts?.length > 0 && part("What was forecast", forecastTable(known.forecasts));
  const related = (text, other) => other && past.searchable() && el("a", { href: detailAddress("tweet", other) }, text);
  return [
    el("p.byline", handle(tweet.user, tweet.user_id),
      tweet.followers != null && el("span", count(tweet.followers, "follower")),
      tweet.time != null && el("span", tweet.dated === false && "first seen ", dated(tweet.time, "second")),
      tweet.client && el("span", "via ", el("bdi", tweet.client)),
      outLink(tweet.url)),
    el("div.lede", tweetText(tweet.text)),
    el("p.byline", shareMarks(tweet), storyLink(tweet.story, data),
      related("In reply to a tweet", tweet.reply_to), related("Quotes a tweet", tweet.quote_of),
      tweet.links?.map((link) => webLink(link, el("bdi", shortened(bareLink(link), 48)), "\u00a0↗"))),
    tweet.total != null && el("div.figures",
      totalFigure(tweet, data),
      current ? [hourFigure(current, data), dayFigure(current, data), verdictFigure(current, data)] : known && [
        firstHourFigure(known, data),
        known.alerts?.filter((alert) => alert.kind === "viral").slice(0, 1).map((alert) => outcomeFigure(alert, data)),
      ],
      known?.quotes > 0 && figure(short(known.quotes), plural(known.quotes, "quote")),
      known?.replies > 0 && figure(short(known.replies), plural(known.replies, "reply"))),
    inHour && forecastPart,
    hasSpread && part("Retweets seen over time", spreadChart(known, width)),
    known && known.total + known.quotes + known.replies > 0 && cascadePart(id, data, width),
    known && amplifiers(known, data),
    known && responses("Quotes", "quote", known.top_quotes, known.quotes, term("quote_of", id), data),
    known && responses("Replies", "reply", known.top_replies, known.replies, term("reply_to", id), data),
    !inHour && forecastPart,
    current && el("div.pair", surprisingWords(current), factors(current)),
    report && !known?.spread && note("This report holds who spread only its top tweets. ", serveAdvice()),
    note("Id: ", el("bdi", id)),
  ];
}

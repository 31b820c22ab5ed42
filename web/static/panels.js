// The three headlines, and the panels of moments, topics, accuracy and feed health.

const FIRST_MOMENTS = 4;
const FIRST_TOPICS = 6;
const FRESH_SECONDS = 300;

// For each state of the feed: its tone, its name, and what to tell someone who has just looked up.
const STATES = {
  live: ["good", "Healthy"],
  finished: ["plain", "Finished"],
  starting: ["plain", "Starting"],
  waiting: ["plain", "Waiting for tweets"],
  quiet: ["warn", "Quiet"],
  behind: ["warn", "Falling behind", "Tweets are arriving faster than they are scored, so what you see is late."],
  stalled: ["bad", "Stalled", "Nothing has arrived for a long while. Check the source."],
  problem: ["bad", "Interrupted", "The feed is not delivering."],
  frozen: ["bad", "Not updating", "wowcast answers, but its results have stopped changing."],
  disconnected: ["bad", "Disconnected", "wowcast is not answering. This is the last that it sent; we keep trying."],
};

const headline = (selector, title, aside, ...body) =>
  el(`section.headline${selector}`, el("div.heading", el("h2", title), aside && el("span.aside", aside)), body);

const calm = (title, text) => [el("p.big.calm", title), el("p.note", text)];

function momentHeadline(data) {
  const finished = data.state === "finished";
  const moment = finished ? largest(data.moments, (each) => each.surprise) : data.moments.at(-1);
  if (!moment) {
    return headline("", finished ? "Biggest moment" : "Just happened", null, finished
      ? calm("None", "Nothing took the whole stream by surprise.")
      : calm("Nothing yet", "Learning what is ordinary here. When the whole stream turns to something new, it shows here."));
  }
  const fresh = !finished && (moment.end == null || data.time - moment.time < FRESH_SECONDS);
  return headline(fresh ? ".fresh" : "", finished ? "Biggest moment" : fresh ? "Just happened" : "Last moment", ago(moment.time, data),
    el("p.big", wordList(moment.words.slice(0, 3))),
    tweetText(moment.text),
    el("p.byline", handle(moment.user), outLink(moment.url)));
}

function tweetHeadline(data) {
  const finished = data.state === "finished";
  const toCome = (tweet) => tweet.forecast - tweet.retweets;
  const notYet = data.rising.filter((tweet) => tweet.viral_at == null);
  const soon = !finished && largest(notYet.filter((tweet) => tweet.p_viral >= data.alert_probability), toCome);
  const viral = finished
    ? largest(data.went_viral, (tweet) => tweet.retweets)
    : largest(data.rising.filter((tweet) => tweet.viral_at != null), toCome);
  const tweet = soon || viral || (!finished && largest(notYet, (each) => each.p_viral));
  if (!tweet) {
    return finished
      ? headline("", "Biggest tweet", null, calm("None went viral", `None had ${count(data.viral, "retweet")} within an hour.`))
      : headline("", "About to take off", null, calm("Nothing yet", "The tweet most likely to go viral shows here."));
  }
  const title = finished ? "Biggest tweet" : soon ? "About to take off" : tweet === viral ? "Viral now" : "Best chance of taking off";
  const big = tweet === viral
    ? [short(tweet.retweets), el("small", hourIsOver(tweet, data) ? " retweets in an hour" : ` retweets, heading for ${short(tweet.forecast)}`)]
    : [chance(tweet.p_viral), el("small", ` chance · ${count(tweet.retweets, "retweet")}, heading for ${short(tweet.forecast)}`)];
  return headline(soon ? ".tweet.urgent" : ".tweet", title, ago(tweet.time, data),
    opener(tweet), el("p.big", big), tweetText(tweet.text),
    el("p.byline", handle(tweet.user), el("span", tweet === viral ? warning(tweet) : againstUsual(tweet)), outLink(tweet.url)));
}

const facts = (entries) =>
  el("dl.facts", entries.filter(Boolean).map(([name, value]) => el("div", el("dt", name), el("dd", value))));

const since = (time, health) => (time == null ? "none yet" : `${duration(health.taken_at - time)} ago`);

function feedHeadline(data) {
  const { health, counts } = data;
  const [tone, name] = STATES[data.state];
  const lost = health.rejected + health.missed;
  const current = data.state !== "disconnected" && data.state !== "frozen";
  return headline(".feed", "Feed", null,
    el(`p.big.state.${tone}`, name),
    facts([
      ...(data.state === "finished"
        ? [["Tweets", whole(counts.tweets)], ["Retweets", whole(counts.retweets)]]
        : [["Events a second", current ? rough(health.events_per_second) : UNKNOWN],
           ["Last event", current ? since(health.last_event_at, health) : UNKNOWN]]),
      data.state === "behind" ? ["Behind by", duration(health.lag)] : ["Unreadable or missed", whole(lost)],
    ]));
}

function momentPanel(data) {
  const row = (moment) => el("li.moment",
    el("p.byline", el("time", when(moment.time, data)), el("span", `${rough(moment.surprise)} wows`),
      moment.end == null && data.state !== "finished" && el("span.warm", "going on"), outLink(moment.url)),
    el("h3", wordList(moment.words.slice(0, 4))),
    el("div.quote", tweetText(moment.text), el("p.byline", handle(moment.user))));
  const moments = [...data.moments].reverse().slice(0, view.allMoments ? Infinity : FIRST_MOMENTS);
  return panel("moments", "Moments", null,
    el("p.note", "When the whole stream was surprised, latest first."),
    moments.length ? el("ol.rows", moments.map(row)) : empty("No moments so far."),
    showAll("allMoments", data.moments.length, FIRST_MOMENTS));
}

/** Columns are [heading, cell of a row, class]. On a phone each cell is shown under its own heading. */
function table(columns, rows, isChosen = () => false) {
  const cell = (row) => ([name, show, kind]) => el("td", { class: kind, "data-name": name }, show(row));
  return el("table",
    el("thead", el("tr", columns.map(([name, , kind]) => el("th", { scope: "col", class: kind }, name)))),
    el("tbody", rows.map((row) => el(isChosen(row) ? "tr.chosen" : "tr", columns.map(cell(row))))));
}

function topicPanel(data) {
  const orders = { trend: "Trending", popularity: "Popular", virality: "Viral" };
  const trending = data.state !== "finished" && data.topics.some((topic) => topic.trend > 0);
  const order = view.order ?? (trending ? "trend" : "popularity");
  const topics = data.topics.filter((topic) => topic.words.length).sort((a, b) => b[order] - a[order]);
  const measure = (name, show) => {
    const most = Math.max(...topics.map((topic) => topic[name]));
    return (topic) => [show(topic[name]), bar(topic[name] / most, name === order ? "" : ".low")];
  };
  const people = (name) => (topic) => (topic[name].length ? topic[name].slice(0, 2).map(({ user }) => handle(user)) : UNKNOWN);
  const columns = [
    ["Topic", (topic) => wordList(topic.words.slice(0, 5)), "words"],
    ["Readers surprised", measure("trend", whole), "measure"],
    ["Share of tweets", measure("popularity", percent), "measure"],
    ["Share of retweets", measure("retweet_popularity", percent), "measure"],
    ["Virality", measure("virality", (value) => value.toFixed(2)), "measure"],
    ["Most viral authors", people("authors"), "people"],
    ["Most susceptible readers", people("readers"), "people"],
  ];
  return panel("topics", "Topics", choices("order", "Order of topics", orders, order),
    el("p.note", "Trending topics surprised the most readers lately. Viral ones are retweeted most readily, whoever writes or reads them."),
    topics.length ? table(columns, topics.slice(0, view.allTopics ? Infinity : FIRST_TOPICS)) : empty("Topics take shape after the first few hundred tweets."),
    showAll("allTopics", topics.length, FIRST_TOPICS));
}

function accuracyPanel({ accuracy, alert_probability: chosen, state }) {
  const title = "How right were we?";
  if (!accuracy.tweets) {
    const verdict = state === "finished" ? "The stream ended before any was." : "None is that old yet.";
    return panel("accuracy", title, null, empty(`A forecast is checked when its tweet is an hour old. ${verdict}`));
  }
  const inUse = (row) => Math.abs(row.p_viral - chosen) < 1e-6;
  const columns = [
    ["Alerting at a chance of", (row) => [percent(row.p_viral), inUse(row) && el("span.tag", "in use")]],
    ["Alerts", (row) => whole(row.alerts), "number"],
    ["Right", (row) => whole(row.right), "number"],
    ["Right and early", (row) => whole(row.early), "number"],
    ["False", (row) => whole(row.alerts - row.right), "number"],
  ];
  return panel("accuracy", title, null,
    el("p.note", `Checked on ${count(accuracy.tweets, "tweet")} whose first hour is over; ${whole(accuracy.viral)} went viral.`),
    el("div.figures",
      figure(percent(accuracy.precision), "of alerts were right"),
      figure(percent(accuracy.recall), "of viral tweets had an alert beforehand"),
      figure(duration(accuracy.median_lead), "median warning"),
      figure(accuracy.typical_error == null ? UNKNOWN : `${accuracy.typical_error.toFixed(2)}×`, "typical miss of the 5-minute forecast"),
      figure(percent(accuracy.in_range), "ended inside the 80% range")),
    accuracy.thresholds.length > 0 && [el("h3", "What other thresholds would have sent"), table(columns, accuracy.thresholds, inUse)]);
}

function healthPanel({ health, counts, state }) {
  const running = state !== "finished";
  return panel("health", "Feed in detail", null, facts([
    ["Tweets", whole(counts.tweets)],
    ["Retweets", whole(counts.retweets)],
    ["Deliveries to readers scored", whole(counts.deliveries)],
    ["Observations learned from", whole(counts.observations)],
    ["Viral alerts", whole(counts.viral_alerts)],
    ["Moments", whole(counts.moments)],
    ["Deletions", whole(counts.deletes)],
    ["Repeats dropped", whole(counts.duplicates)],
    ["Unreadable records", whole(health.rejected)],
    ["Tweets that the source left out", whole(health.missed)],
    ["Gaps and reconnections", whole(health.gaps)],
    running && ["Behind the input by", duration(health.lag)],
    running && ["Last checkpoint", since(health.checkpoint_at, health)],
    running && ["Workers", whole(health.workers)],
  ]));
}

// The topic model's topics. They serve the retweet model, so they stay in the background.

const FIRST_TOPICS = 4;
const LEAST_TOPIC_TWEETS = 50;
const TOPIC_EXAMPLES = 2;

/** Those with enough tweets behind them. */
const solidTopics = (data) =>
  data.topics.filter((topic) => topic.words.length > 0 && topic.popularity * data.counts.tweets >= LEAST_TOPIC_TWEETS);

function topicExamples(topic, data) {
  const q = `topic:${topic.number}`;
  const found = past.search(q, { q, sort: "total", limit: TOPIC_EXAMPLES }).data?.tweets;
  const listed = SNAPSHOT_LISTS.flatMap((name) => data[name]).filter((tweet) => tweet.topic === topic.number && tweet.text);
  return [...new Map((found ?? listed).map((tweet) => [tweet.id, tweet])).values()].slice(0, TOPIC_EXAMPLES);
}

function topicRow(topic, order, data) {
  const person = ({ user, accounts }) => el("span", handle(user), accounts > 0 && ` (${count(accounts, "account")})`);
  const leaders = (title, ranked) => ranked.length > 0 && el("p.byline", el("span", title), ranked.slice(0, 2).map(person));
  const example = (tweet) => el("a.example", { key: tweet.id, href: detailAddress("tweet", tweet.id) }, tweetText(tweet.text));
  const words = wordList(topic.words.slice(0, 6));
  return el("li.topic", { key: topic.id },
    el("div.said",
      el("h3", mayAsk() ? el("a.title", { href: detailAddress("topic", topic.number) }, words) : words),
      el("div.quote", topicExamples(topic, data).map(example)),
      leaders("Most viral authors", topic.authors),
      leaders("Most susceptible readers", topic.readers)),
    el("div.figures",
      order === "trend" && figure(whole(topic.trend), "readers surprised lately"),
      figure(percent(topic.popularity), "of tweets", el("span", `${percent(topic.retweet_popularity)} of retweets`)),
      topic.accounts > 0
        ? figure(topic.virality.toFixed(2), `virality, at least ${topic.lower_bound.toFixed(2)}`, el("span", `from ${count(topic.accounts, "account")}`))
        : figure(UNKNOWN, "virality not observed")));
}

function topicPanel(data) {
  const orders = { popularity: "Popular", lower_bound: "Viral", ...(!data.ended && { trend: "Trending" }) };
  const order = Object.hasOwn(orders, address.topics) ? address.topics : "popularity";
  const solid = solidTopics(data).sort((a, b) => b[order] - a[order]);
  const items = solid.slice(0, report?.searches ? FIRST_TOPICS : Infinity).map((topic) => ({ ...topic, id: topic.number }));
  const rows = view.rows.topics ?? FIRST_TOPICS;
  return panel("topics", "Topics", choices("Order of topics", orders, order, (name) => ({ topics: name })),
    note("Broad themes that the retweet model learns by. Virality, from 0 to 1, is how readily a topic or an author is retweeted, ",
      "whoever reads it, and is ranked by the least that the evidence allows. A susceptible reader retweets readily, whoever wrote it."),
    items.length
      ? steadyList("topics", { question: order, items, rows }, data, (topic) => topicRow(topic, order, data))
      : empty(`No topic ${data.ended ? "had" : "has"} the ${LEAST_TOPIC_TWEETS} tweets that it takes to be shown.`),
    listEnd("topics", { first: FIRST_TOPICS, rows, listed: items.length, total: solid.length, noun: "topic" }));
}

// The topic model's topics, in the server's order. They serve the retweet model, so they stay in the background.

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

function topicRow(topic, data) {
  const leaders = (title, ranked) => ranked.length > 0 && el("p.byline", el("span", title), ranked.slice(0, 2).map(({ user }) => handle(user)));
  const example = (tweet) => el("a.example", { key: tweet.id, href: detailAddress("tweet", tweet.id) }, tweetText(tweet.text));
  return el("li.topic", { key: topic.id },
    el("div.said",
      el("h3", wordList(topic.words.slice(0, 6))),
      el("div.quote", topicExamples(topic, data).map(example)),
      leaders("Most viral authors", topic.authors),
      leaders("Most susceptible readers", topic.readers)),
    el("div.figures",
      figure(percent(topic.popularity), "of tweets"),
      figure(percent(topic.retweet_popularity), "of retweets"),
      data.counts.observations > 0 && figure(topic.virality.toFixed(2), "virality")));
}

function topicPanel(data) {
  const items = solidTopics(data).slice(0, report?.topics ?? Infinity).map((topic) => ({ ...topic, id: topic.number }));
  const rows = view.rows.topics ?? FIRST_TOPICS;
  return panel("topics", "Topics", null,
    note("Broad themes that the retweet model learns by. Virality, from 0 to 1, is how readily a topic or an author is retweeted, ",
      "whoever reads it. A susceptible reader retweets readily, whoever wrote it."),
    items.length
      ? steadyList("topics", { items, rows }, data, (topic) => topicRow(topic, data))
      : empty(`No topic ${data.ended ? "had" : "has"} the ${LEAST_TOPIC_TWEETS} tweets that it takes to be shown.`),
    listEnd("topics", { first: FIRST_TOPICS, rows, listed: items.length, total: solidTopics(data).length, noun: "topic", order: "first" }));
}

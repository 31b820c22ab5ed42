// What the running model knows of readers: one reader's timeline and topics, and who leads on a topic or a story.

const FIRST_IN_TIMELINE = 5;
const LISTED_LEADERS = 8;
const LISTED_TOPICS = 5;
const FACTORS = "Virality and susceptibility run from 0 to 1: how readily an author is retweeted whoever reads, and how readily a reader retweets whoever wrote.";

const mayAsk = () => !report && Boolean(ask("access", "access").data?.may_ask);
const askModel = (kind, id, limit) => ask(`${kind}/${id}`, `${kind}/${encodeURIComponent(id)}`, { limit });
const readerOf = (name) => (mayAsk() ? askModel("readers", name, LISTED_TOPICS).data : null);

const topicName = ({ topic, words }, most) => (words.length ? wordList(words.slice(0, most)) : `Topic ${topic}`);
const topicLink = (topic, most) => el("a", { href: detailAddress("topic", topic.topic) }, topicName(topic, most));

const boundWords = (bound) => (bound < 0.01 ? " unsure" : ` at least ${bound.toFixed(2)}`);
const factorColumn = (name) =>
  [name, (each) => (each.score == null ? UNKNOWN : [each.score.toFixed(2), el("small", boundWords(each.lower_bound))]), "number"];
const topOf = (rows, most) => rows.length === most && note(`The top ${most}.`);

function timelineRow(tweet, data) {
  const time = timeAndAge(tweet.time, data);
  return el("li.tweet", tweet.tweetId ? opens("tweet", tweet.tweetId, tweet.id) : { key: tweet.id },
    el("div.said",
      el("p.byline", handle(tweet.user, tweet.user_id),
        tweet.tweetId ? el("a.opener", { href: detailAddress("tweet", tweet.tweetId), title: "Open this tweet" }, time) : el("span", time),
        tweet.retweeted ? el("span.tag.viral", "Retweeted") : !tweet.read && el("span.tag", "Unread")),
      tweet.text == null ? el("p.text.gone", "Its text is no longer kept") : tweetText(tweet.text)),
    el("div.figures",
      figure(chance(tweet.p_retweet), "chance of a retweet", bar(tweet.p_retweet, "")),
      figure(tweet.surprise.toFixed(2), el("span", { title: WOWS }, "wows of surprise"))));
}

function timelinePart({ timeline }, data) {
  const items = timeline.map((tweet, index) => ({ ...tweet, tweetId: tweet.id, id: tweet.id ?? `old ${index}` }));
  const rows = rowsOf("timeline", FIRST_IN_TIMELINE);
  return part("Its timeline",
    note("The latest tweets of the accounts that it is known to follow. They count as read once it retweets anything."),
    steadyList("timeline", { question: location.hash, items, rows }, data, (tweet) => timelineRow(tweet, data)),
    listEnd("timeline", { first: FIRST_IN_TIMELINE, rows, listed: items.length, noun: "tweet", order: "latest" }));
}

const readerParts = (reader, data) => [
  reader.topics.length > 0 && part("Topics that it is most susceptible to",
    table([["Topic", (each) => topicLink(each, 5), "wide"], factorColumn("Susceptibility"), ["Retweets", (each) => whole(each.retweets), "number narrow"]],
      reader.topics),
    topOf(reader.topics, LISTED_TOPICS)),
  reader.timeline.length > 0 && timelinePart(reader, data),
];

function leaderParts({ authors, readers }, ofStory) {
  const account = ["Account", (each) => handle(each.user, each.user_id), "name"];
  const number = (name, field) => [name, (each) => whole(each[field]), "number narrow"];
  const list = (title, columns, rows) =>
    part(title, rows.length ? table([account, ...columns], rows) : note("None is known yet: that takes a retweet by a known follower."),
      topOf(rows, LISTED_LEADERS));
  const evidence = ofStory ? [number("Its tweets", "story_tweets"), number("Retweets", "story_retweets")] : [number("Retweets", "retweets")];
  return [
    list("Most viral authors", [factorColumn("Virality"), ...evidence], authors),
    list("Most susceptible readers", [factorColumn("Susceptibility"), number("Retweets", "retweets")], readers),
  ];
}

function storyLeaders(id) {
  const leaders = mayAsk() && askModel("stories", id, LISTED_LEADERS).data;
  return leaders && [
    leaderParts(leaders, true),
    note("Authors are ranked by their retweets in this story. Readers are ranked by its topics, whether or not they have met it: ",
      leaders.topics.map((topic, index) => [index > 0 && "; ", topicLink(topic, 3)]), `. ${FACTORS}`),
  ];
}

function topicDetail(id, data) {
  if (!mayAsk()) return empty("Only the run that makes these results can rank a topic's authors and readers in full.");
  const answer = askModel("topics", id, LISTED_LEADERS);
  if (!answer.data) return awaiting(answer);
  const q = term("topic", id);
  const found = past.search(`tweets of ${q}`, { q, sort: "total", limit: FIRST_IN_TIMELINE }).data;
  return [
    el("h2.lede", topicName(answer.data.topics[0], 8)),
    note(FACTORS, " Both are ranked by the least that the evidence allows, which is retweets from known followers' timelines."),
    leaderParts(answer.data, false),
    found?.total > 0 && part("Leading tweets", briefTweets("topic-tweets", found.tweets.map((row) => fromHistory(row, data)), data),
      moreInSearch(found.tweets.length, found.total, "tweet", q)),
  ];
}

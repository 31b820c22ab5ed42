// The three cards at the top: the story, the moment and the tweet that matter most now, or mattered most.

const FRESH_SECONDS = 300;

const toCome = (tweet) => tweet.forecast - tweet.retweets;

/** Of the tweets likely to go viral, the one with most to come; or one that is viral now; or the best chance. */
function nextToTakeOff(data) {
  const notYet = data.rising.filter((tweet) => tweet.viral_at == null);
  return largest(notYet.filter((tweet) => tweet.p_viral >= data.alert_probability), toCome)
    ?? largest(data.rising.filter((tweet) => tweet.viral_at != null), toCome)
    ?? largest(notYet, (tweet) => tweet.p_viral);
}

const calm = (title, text) => [el("p.big.calm", title), note(text)];
const cardHeading = (title, aside) => el("div.heading", el("h2", title), aside);

/** A card has room for only the larger share. */
const cardMark = (item) => shareMarks(item.coordinated >= item.automated ? { coordinated: item.coordinated } : item).findLast(Boolean);

/** A card shows `chosen`, but keeps to what it showed while it is in use. */
function card(name, chosen, others, data, show, otherwise) {
  const items = chosen ? [chosen, ...others.filter((item) => item.id !== chosen.id)] : [];
  const item = steadyEntries(name, String(data.ended), items, 1, data).entries[0]?.item ?? chosen;
  return el("section.headline", { id: name }, item ? show(item, { "data-list": name }) : el("div.card", { "data-list": name }, otherwise));
}

function storyCard(data) {
  const show = (story, list) => el(story.rising && !data.ended ? "div.card.rising" : "div.card", list, opens("story", story.id),
    cardHeading(story.rising && !data.ended ? "Rising story" : "Top story",
      el("a.opener", { href: detailAddress("story", story.id) }, `since ${when(story.first_time, data)}`)),
    el("p.big.sentence", { dir: "auto" }, storyTitle(story)),
    el("p.byline", el("b", count(story.accounts, "account")), cardMark(story) || el("span", wordList(story.words.slice(0, 3)))));
  return card("top-story", takingOff(data) || data.stories[0], data.stories, data, show, [
    cardHeading("Top story"),
    data.ended ? calm("None", "No subject drew enough accounts.") : calm("Nothing yet", "The subject that most accounts take up shows here."),
  ]);
}

function momentCard(data) {
  const chosen = data.ended ? largest(data.moments, (moment) => moment.surprise) : data.moments.at(-1);
  const show = (moment, list) => {
    const fresh = !data.ended && (moment.end == null || data.time - moment.time < FRESH_SECONDS);
    const time = timeAndAge(moment.time, data);
    return el(fresh ? "div.card.fresh" : "div.card", list, moment.tweet_id ? opens("tweet", moment.tweet_id, moment.id) : { key: moment.id },
      cardHeading(data.ended ? "Biggest moment" : fresh ? "Just happened" : "Last moment",
        moment.tweet_id ? el("a.opener", { href: detailAddress("tweet", moment.tweet_id) }, time) : el("span", time)),
      el("p.big", wordList(moment.words.slice(0, 3))),
      tweetText(moment.text),
      el("p.byline", handle(moment.user), cardMark(moment)));
  };
  return card("top-moment", chosen, data.moments, data, show, data.ended
    ? [cardHeading("Biggest moment"), calm("None", "Nothing took the whole stream by surprise.")]
    : [cardHeading("Just happened"), calm("Nothing yet", "When the whole stream turns to something new, it shows here.")]);
}

const tweetCardBody = (selector, list, title, tweet, data, big, remark) =>
  el(selector, list, opens("tweet", tweet.id),
    cardHeading(title, el("a.opener", { href: detailAddress("tweet", tweet.id) }, postedWords(tweet, data))),
    el("p.big", big),
    tweetText(tweet.text),
    el("p.byline", handle(tweet.user, tweet.user_id), cardMark(tweet), el("span", remark)));

function biggestTweetCard(data) {
  const top = past.search("top-tweet", { sort: "total", limit: 1 }).data?.tweets[0];
  const chosen = top ? fromHistory(top, data) : data.most_retweeted[0];
  const show = (tweet, list) => tweetCardBody("div.card", list, "Biggest tweet", tweet, data,
    [short(tweet.total), el("small", ` ${seenWords(tweet, data)}`)], sourceWords(tweet));
  return card("top-tweet", chosen?.total > 0 && chosen, [], data, show, [cardHeading("Biggest tweet"), calm("None", "No retweets were seen.")]);
}

function takeOffCard(data) {
  const show = (tweet, list) => {
    const viral = tweet.viral_at != null;
    const likely = !viral && tweet.p_viral >= data.alert_probability;
    const more = `about ${short(Math.max(0, toCome(tweet)))} more to come`;
    const big = viral || !(tweet.viral > 0)
      ? [short(tweet.total), el("small", ` ${seenWords(tweet, data)}, ${more}`)]
      : [chance(tweet.p_viral), el("small", ` chance of ${whole(tweet.viral)} · ${short(tweet.total)} ${seenWords(tweet, data)}`)];
    const title = viral ? "Viral now" : likely ? "About to take off" : "Best chance of taking off";
    return tweetCardBody(likely ? "div.card.urgent" : "div.card", list, title, tweet, data, big,
      sourceWords(tweet) || (viral ? warning(tweet) : againstUsual(tweet)));
  };
  return card("top-tweet", nextToTakeOff(data), data.rising, data, show,
    [cardHeading("About to take off"), calm("Nothing yet", "The tweet most likely to go viral shows here.")]);
}

const headlines = (data) =>
  el("div.headlines", { key: "headlines" }, storyCard(data), momentCard(data), data.ended ? biggestTweetCard(data) : takeOffCard(data));

// One account in detail: its tweets, its usual reach, what it writes about, who amplifies it, and what it reads.

function accountSubjects(account, data) {
  const own = term("from", account.user_id);
  const chip = (q, content, tweets) => el("a.chip", { href: searchAddress(`${own} ${q}`) }, content, el("small", whole(tweets)));
  const stories = (account.stories ?? []).map(({ story, tweets }) => {
    const known = findStory(data, story);
    return known && chip(term("story", String(story)), wordList(known.words.slice(0, 3)), tweets);
  });
  const hashtags = account.hashtags.map(({ hashtag, tweets }) => {
    const tag = `#${hashtag.replace(/^#/, "")}`;
    return chip(tag, el("bdi", tag), tweets);
  });
  const topics = account.topics.map(({ topic, tweets }) => {
    const known = solidTopics(data).find((each) => each.number === topic);
    return known && chip(`topic:${topic}`, wordList(known.words.slice(0, 3)), tweets);
  });
  const line = (title, chips) => chips.some(Boolean) && el("p.chips", el("span.note", title), chips);
  return [...stories, ...hashtags, ...topics].some(Boolean) &&
    part("What it writes about", line("Stories", stories), line("Hashtags", hashtags), line("Topics", topics));
}

function accountDetail(name, data) {
  const answer = past.account(name);
  const account = answer.data;
  const reader = readerOf(name);
  if (!account && reader?.user && answer.error) {
    return [el("h2.lede", el("bdi", `@${reader.user}`)), note("The history has no tweet or retweet by it."), readerParts(reader, data)];
  }
  if (!account) return awaiting(answer);
  const groups = data.groups.filter((group) => group.users.includes(account.user));
  return [
    el("h2.lede", el("bdi", `@${account.user}`)),
    el("p.byline",
      account.followers != null && el("span", count(account.followers, "follower")),
      account.first != null && el("span", `seen from ${stretch(account.first, account.last)}`),
      groups.map((group) => el("a.tag.together", { href: detailAddress("group", group.id) }, `One of ${group.evidence}`))),
    el("div.figures",
      figure(short(account.tweets), `${plural(account.tweets, "tweet")} seen`),
      figure(short(account.retweets_received), `${plural(account.retweets_received, "retweet")} received`),
      account.tweets > 1 && figure(rough(account.usual_retweets), "usual reach", el("span", `median of ${count(account.tweets, "tweet")}`)),
      figure(short(account.retweets_made), `${plural(account.retweets_made, "retweet")} made`)),
    mayAsk() && account.user && el("a.button.try-as", { href: draftAddress(account.user) }, "Try a draft by this account"),
    accountSubjects(account, data),
    account.top_tweets.length > 0 && part("Most retweeted tweets",
      briefTweets("account-tweets", account.top_tweets.map((row) => fromHistory(row, data)), data),
      moreInSearch(account.top_tweets.length, account.tweets, "tweet", term("from", account.user_id))),
    account.amplifiers.length > 0 && part("Who amplifies it",
      people(account.amplifiers, ["Retweets of it", (each) => whole(each.retweets), "number"]),
      account.amplifiers.length < account.amplifiers_total &&
        note(`The top ${whole(account.amplifiers.length)} of ${count(account.amplifiers_total, "account")}.`)),
    reader && readerParts(reader, data),
  ];
}

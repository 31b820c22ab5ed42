// Stories, ranked, each on the chart's own time axis with its moments and viral tweets; and one story in detail.

const FIRST_STORIES = 6;
const MATCHED_STORIES = 60;
const STORY_TWEETS = 10;
const STORY_ANGLES = 8;
const LANE_HEIGHT = 46;

const findStory = (data, id) => data.stories.find((story) => String(story.id) === String(id));
const hasPart = (story, id) => story.id === id || (story.angles ?? []).some((angle) => angle.id === id);
const storyTitle = (story) => story.title || story.words.join(" · ") || "Text deleted or not seen";

function storyLink(id, data) {
  const story = id != null && data.stories.find((each) => hasPart(each, id));
  if (!story && !(id != null && past.searchable())) return null;
  return el("a.story-link", { href: detailAddress("story", story ? story.id : id) }, "Story", story && [": ", wordList(story.words.slice(0, 3))]);
}

function viralTweetsOf(story, data) {
  const viral = [...data.went_viral, ...data.rising].filter((tweet) => hasPart(story, tweet.story) && tweet.viral_at != null);
  return [...new Map(viral.map((tweet) => [tweet.id, tweet])).values()];
}

/** The stories to list. Under a filter they are those of the matching tweets, with `matched` counts. */
function listedStories(data) {
  if (!isFiltered()) return { data: { stories: data.stories, total: Math.max(data.stories_total, data.stories.length) } };
  const answer = past.stories({ ...activeFilter(), limit: MATCHED_STORIES });
  const known = (matched) => ({
    ...(findStory(data, matched.story) ?? { id: matched.story, title: matched.top?.text, words: [], curve: [] }),
    matched,
  });
  return answer.data ? { ...answer, data: { ...answer.data, stories: answer.data.stories.map(known) } } : answer;
}

/** A story's curve, at the height of its own peak, with a dot for each moment and each tweet that went viral. */
function storyLane(story, moments, viral, { from, to, width, x, step: columnStep }) {
  const step = story.step * Math.max(1, Math.floor(columnStep / story.step));
  const sums = new Map();
  for (const point of story.curve.filter(({ time }) => time + story.step > from && time < to)) {
    const time = Math.floor(point.time / step) * step;
    sums.set(time, (sums.get(time) ?? 0) + point.tweets + point.retweets);
  }
  const base = LANE_HEIGHT - 1;
  const y = scale(0, Math.max(1, ...sums.values()), base, 11);
  const edge = (time) => x(clamp(time, from, to)).toFixed(1);
  const block = ([time, events]) => `M${edge(time)} ${base}V${y(events).toFixed(1)}H${edge(time + step)}V${base}Z`;
  const dot = (selector, time) => time >= from && time < to && el(selector, { cx: x(time), cy: 4.5, r: 3.5 });
  return el("svg.chart.lane", { viewBox: `0 0 ${width} ${LANE_HEIGHT}`, "aria-hidden": true },
    timeTicks(from, to, x(to) - x(from)).map(([time]) => el("line.grid", { x1: x(time), x2: x(time), y1: 0, y2: base })),
    el("line.grid", { x1: x(from), x2: x(to), y1: base + 0.5, y2: base + 0.5 }),
    el(story.rising ? "path.story.rising" : "path.story", { d: [...sums].map(block).join("") }),
    viral.map((tweet) => dot("circle.viral", tweet.viral_at)),
    moments.map((moment) => dot("circle.moment", moment.time)));
}

function storyBranches(story, moments, viral, data) {
  const shown = [
    ...moments.slice(0, 1).map((moment) => el("a.moment-link", { key: moment.id, href: detailAddress("tweet", moment.tweet_id) },
      `${when(moment.time, data)} `, wordList(moment.words.slice(0, 2)))),
    ...viral.slice(0, moments.length ? 2 : 3).map((tweet) => el("a.viral-link", { key: tweet.id, href: detailAddress("tweet", tweet.id) },
      el("bdi", tweet.user ? `@${tweet.user}` : "A tweet"), `, ${count(tweet.total, "retweet")}`)),
  ];
  const more = moments.length + viral.length - shown.length;
  return el("p.branches", shown, more > 0 && el("a", { key: "more", href: detailAddress("story", story.id) }, `and ${more} more`));
}

const storyDayAhead = (story, data) => hasDayAhead(story, data) && story.rising && el("span", `about ${short(story.forecast_24h)} tweets and retweets at 24 hours`);

const risingMark = (story, data) => story.rising && el("span.tag.rising", data.ended ? "Rising at the end" : "Rising");

function storyRow(story, allMoments, volume, data) {
  const moments = allMoments.filter((moment) => hasPart(story, moment.story));
  const viral = viralTweetsOf(story, data);
  return el("li.story", opens("story", story.id),
    el("span.rank", story.rank),
    el("div.about",
      el("h3", el("a.title", { href: detailAddress("story", story.id), dir: "auto" }, storyTitle(story))),
      el("p.byline",
        story.matched
          ? el("b", `${count(story.matched.tweets, "matching tweet")}, ${count(story.matched.retweets, "retweet")}`)
          : el("b", count(story.accounts, "account")),
        el("span", wordList(story.words.slice(0, 3))), risingMark(story, data), storyDayAhead(story, data), shareMarks(story))),
    el("div.course",
      volume && story.curve.length > 0 && storyLane(story, moments, viral, volume),
      storyBranches(story, moments, viral, data)));
}

const takingOff = (data) => !data.ended && data.stories.find((story) => story.rising && story.alerted_at != null);

/** The first `rows` stories and then, whatever its rank, the one that is taking off. */
function storyRows(stories, rows, data) {
  const items = stories.map((story, index) => ({ ...story, rank: index + 1 }));
  const place = stories.indexOf(takingOff(data));
  if (place < rows) return { items, rows };
  return { items: items.toSpliced(place, 1).toSpliced(rows, 0, items[place]), rows: rows + 1 };
}

function rangeButtons(data) {
  const first = past.span().data?.first ?? data.time;
  const button = (text, from) =>
    el("button", { key: text, type: "button", onClick: () => (location.hash = filterAddress({ from: Math.floor(from), to: null })) }, text);
  const beyondChart = first < (data.series[0]?.time ?? first) - 60;
  return past.searchable() && el("div.buttons",
    Object.entries({ "Last 15 min": 900, "Last hour": HOUR, "Last day": DAY }).map(
      ([text, seconds]) => data.time - first > seconds && button(text, data.time - seconds)),
    beyondChart && button("Whole history", first));
}

function storyPanel(data, moments) {
  const volume = volumeOf(data, widthOf("volume"));
  const answer = listedStories(data);
  const { stories, total } = answer.data ?? {};
  const first = isFiltered() ? FIRST_STORIES / 2 : FIRST_STORIES;
  const rows = rowsOf("stories", first);
  const nothing = isFiltered() ? "None of the matching tweets is part of a story."
    : data.ended ? "No subject drew enough accounts to make a story." : "A story shows here once several accounts take up one subject.";
  const list = { question: JSON.stringify(filter()), outdated: answer.outdated, ...storyRows(stories ?? [], rows, data) };
  return el("section.panel", { id: "stories", key: "stories", "aria-labelledby": "stories-title" },
    el("div.timeline-head",
      el("div.about",
        el("h2", { id: "stories-title" }, "Stories"),
        note(isFiltered() ? "By their matching tweets. Each curve is the whole story's, to its own peak." : "Most important first. Each curve is drawn to its own peak."),
        legend({ "dot.wows": "moment", "dot.viral": "tweet went viral" }),
        past.searchable() && el("p.note.on-screen", "Drag across the chart to look at a stretch of time."),
        rangeButtons(data)),
      el("div.course", { "data-width": "volume" },
        volume ? volumeChart(volume, moments, data) : empty(isFiltered() ? "Nothing to chart." : "Too short a stretch to chart."))),
    !stories ? awaiting(answer) : !stories.length ? empty(nothing) : [
      steadyList("stories", list, data, (story) => storyRow(story, moments, volume, data)),
      listEnd("stories", { first, rows, listed: stories.length, total, noun: "story" }),
    ]);
}

function storyCurve(series, narrowest, data) {
  const { columns, step, unit, from, to, width, x } = columnsOf(series, narrowest, data, widthOf("detail"));
  const most = ceiling(Math.max(1, ...columns.map((column) => column.tweets + column.retweets)));
  const y = scale(0, most, 120, 8);
  return [
    chart(width, 140, `The story's tweets and retweets from ${stretch(from, to)}`,
      gridLines([0, most / 2, most], y, width),
      columnPath("path.retweets", columns, step, x, y, (column) => column.tweets + column.retweets),
      columnPath("path.tweets", columns, step, x, y, (column) => column.tweets),
      timeAxis(from, to, x, 137)),
    legend({ tweets: `tweets ${unit}`, retweets: "retweets" }),
  ];
}

/** Only the history has an angle's tweets. */
function angleRow({ id, text, accounts }) {
  const title = el("bdi", text || "Text deleted or not seen");
  return el("li", { key: id }, past.searchable() ? el("a", { href: detailAddress("story", id) }, title) : title,
    el("p.byline", count(accounts, "account")));
}

/** A story that is no longer among the snapshot's still has its curve and its tweets in the history. */
function storyDetail(id, data) {
  const story = findStory(data, id);
  const q = term("story", id);
  const found = past.search(q, { q, sort: "total", limit: STORY_TWEETS });
  if (!story && !found.data?.total) return found.data ? empty("No tweet is part of this story.") : awaiting(found);
  const curve = story ? { series: story.curve, step: story.step } : past.volume(`volume ${q}`, { q }).data;
  const moments = story ? listedMoments(data).items.filter((moment) => hasPart(story, moment.story)) : [];
  const viral = story ? viralTweetsOf(story, data) : [];
  const angles = story?.angles.slice(0, STORY_ANGLES) ?? [];
  const leading = found.data ? found.data.tweets.map((row) => fromHistory(row, data)) : story.leading.map((tweet) => fromStory(tweet, data));
  return [
    el("h2.lede", { dir: "auto" }, story ? storyTitle(story) : found.data.tweets[0].text),
    story && [
      el("p.byline", el("span", wordList(story.words)), risingMark(story, data), shareMarks(story),
        story.alerted_at != null && el("span", `alert at ${when(story.alerted_at, data)}`)),
      el("div.figures",
        figure(short(story.accounts), plural(story.accounts, "account")),
        figure(short(story.tweets), plural(story.tweets, "tweet")),
        figure(short(story.retweets), plural(story.retweets, "retweet")),
        hasDayAhead(story, data) && figure(short(story.forecast_24h), "tweets and retweets forecast, first 24 hours",
          el("span", `${short(story.low_24h)} to ${short(story.high_24h)}`)),
        figure(clock(story.first_time, "minute"), `first seen, ${clock(story.first_time, "date")}`),
        figure(clock(story.peak_time, "minute"), `peak, ${clock(story.peak_time, "date")}`)),
    ],
    curve?.series.length > 0 && part("Over time", storyCurve(curve.series, curve.step, data)),
    moments.length > 0 && part("Moments", steadyList("story-moments", { items: moments }, data, (moment) => momentRow(moment, data, false))),
    viral.length > 0 && part("Went viral", briefTweets("story-viral", viral, data)),
    part("Leading tweets", briefTweets("story-tweets", leading, data),
      moreInSearch(leading.length, found.data?.total ?? story.tweets, "tweet", q)),
    angles.length > 0 && part("Other angles", el("ol.rows", angles.map(angleRow))),
    story?.first && part("First tweet seen", briefTweets("story-first", [fromStory(story.first, data)], data)),
    story?.links.length > 0 && part("Most shared links",
      el("ol.rows", story.links.map(({ url, tweets }) => linkRow({ link: url, tweets })))),
  ];
}

// Moments: when the whole stream turned to something new.

const FIRST_MOMENTS = 3;
const MOST_MOMENTS = 200;

/** Latest first. The snapshot has them all, unless there is a filter or the run is long. */
function listedMoments(data) {
  const own = { items: [...data.moments].reverse(), total: Math.max(data.counts.moments, data.moments.length) };
  if (!hasPast() || (!isFiltered() && own.total === own.items.length)) return own;
  const answer = past.alerts("moments", { ...filter(), kind: "moment", limit: MOST_MOMENTS });
  if (!answer.data) return isFiltered() ? { items: [], total: 0, answer } : own;
  const fromAlert = (alert) => ({ words: [], ...alert, time: alert.fired, end: alert.status === "firing" ? null : alert.time });
  const items = answer.data.alerts.map((alert) => own.items.find((moment) => moment.id === alert.id) ?? fromAlert(alert));
  return { items, total: answer.data.total, outdated: answer.outdated };
}

const momentRow = (moment, data, withStory = true) =>
  el("li.moment", moment.tweet_id ? opens("tweet", moment.tweet_id, moment.id) : { key: moment.id },
    el("p.byline",
      el(moment.tweet_id ? "a.opener" : "span", { href: moment.tweet_id ? detailAddress("tweet", moment.tweet_id) : null },
        timeAndAge(moment.time, data, "second")),
      el("span", `${rough(moment.surprise)} wows`),
      moment.end == null && !data.ended && el("span.warm", "going on")),
    el("h3", wordList(moment.words.slice(0, 4))),
    el("div.quote", tweetText(moment.text),
      el("p.byline", handle(moment.user, moment.user_id), withStory && storyLink(moment.story, data), shareMarks(moment))));

function momentPanel(data, { items, total, outdated, answer }) {
  const rows = rowsOf("moments", FIRST_MOMENTS);
  const nothing = isFiltered() ? "No moments match." : data.ended ? "There were no moments." : "No moments so far.";
  return panel("moments", "Moments", null,
    note("When the whole stream turned to something new. ", WOWS),
    answer ? awaiting(answer) : !items.length ? empty(nothing)
      : steadyList("moments", { question: JSON.stringify(filter()), items, rows, outdated }, data, (moment) => momentRow(moment, data)),
    listEnd("moments", { first: FIRST_MOMENTS, rows, listed: items.length, total, noun: "moment", order: "latest" }));
}

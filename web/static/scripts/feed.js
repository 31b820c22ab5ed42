// The state of the feed, and its counts.

// For each state: its tone, its name, and what to tell someone who has just looked up.
const STATES = {
  live: ["good", "Live"],
  finished: ["plain", "Finished"],
  stopped: ["warn", "Stopped", "The run was stopped before the end of its input, so this is only the part that it had read."],
  unfinished: ["plain", "Report so far", "This was written while the run was going on, and does not change."],
  starting: ["plain", "Starting"],
  waiting: ["plain", "Waiting for tweets"],
  quiet: ["warn", "Quiet"],
  behind: ["warn", "Falling behind", "Tweets are arriving faster than they are scored, so what you see is late."],
  late: ["bad", "Events are late", "Most recent events are dated over an hour behind the stream's clock, so they raise no alerts. Check the source's dates."],
  stalled: ["bad", "Stalled", "Nothing has arrived for a long while. Check the source."],
  problem: ["bad", "Interrupted", "The feed is not delivering."],
  frozen: ["bad", "Not updating", "wowcast answers, but its results have stopped changing."],
  disconnected: ["bad", "Disconnected", "wowcast is not answering. This is the last that it sent; the page keeps trying."],
};

/** Whether nothing more will come to this page. */
const hasEnded = (state) => ["finished", "stopped", "unfinished"].includes(state);

function sendingNotice({ health }) {
  const failing = (health.destinations ?? []).filter((each) => each.problem);
  if (!failing.length) return null;
  const [{ service, watchlist, problem, waiting }, ...others] = failing;
  const more = others.length ? ` Other destinations failing: ${whole(others.length)}.` : "";
  return el("p.warn", el("b", "Notifications are not arriving. "), `${service}, for “${watchlist}”: ${problem}. Waiting: ${whole(waiting)}.${more}`);
}

function feedNotice(data, state) {
  const [tone, name, advice] = STATES[state];
  const problem = state === "problem" && data.health.problem;
  return data && (advice ? el(`p.${tone}`, el("b", `${name}. `), problem || advice) : sendingNotice(data));
}

function feedPanel({ health, counts, state, ended }) {
  const since = (time) => (time == null ? "none yet" : `${duration(health.taken_at - time)} ago`);
  const current = !ended && state !== "disconnected" && state !== "frozen";
  return panel("feed", "Feed", null, facts([
    current && ["Events a second", rough(health.events_per_second)],
    current && ["Last event", since(health.last_event_at)],
    current && ["Behind the input by", duration(health.lag)],
    ["Tweets", whole(counts.tweets)],
    ["Retweets", whole(counts.retweets)],
    ["Deliveries to readers scored", whole(counts.deliveries)],
    ["Observations learned from", whole(counts.observations)],
    ["Viral alerts", whole(counts.viral_alerts)],
    ["Deletions", whole(counts.deletes)],
    ["Repeats dropped", whole(counts.duplicates)],
    ["Events over an hour late", whole(counts.late)],
    ["Unreadable records", whole(health.rejected)],
    ["Tweets that the source left out", whole(health.missed)],
    ["Gaps and reconnections", whole(health.gaps)],
    current && ["Last checkpoint", since(health.checkpoint_at)],
    current && ["Workers", whole(health.workers)],
  ]));
}

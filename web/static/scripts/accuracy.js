// How recent forecasts and alerts turned out. A figure with no observations behind it is left out.

function thresholdTable(thresholds, chosen) {
  const inUse = (row) => Math.abs(row.p_viral - chosen) < 1e-6;
  return table([
    ["At a chance of", (row) => [percent(row.p_viral), inUse(row) && el("span.tag", "in use")], "name"],
    ["Early", (row) => whole(row.early), "number"],
    ["Late", (row) => whole(row.late), "number"],
    ["False", (row) => whole(row.false), "number"],
    ["Missed", (row) => whole(row.missed), "number"],
    ["Median warning", (row) => duration(row.median_lead), "number"],
  ], thresholds, inUse);
}

function accuracyPanel({ accuracy, alert_probability: chosen, ended }) {
  const title = "How right were the alerts?";
  if (!accuracy.tweets) {
    const verdict = ended ? "The stream ended before any was." : "None is that old yet.";
    return panel("accuracy", title, null, empty(`A forecast is checked when its tweet is an hour old. ${verdict}`));
  }
  const judged = accuracy.viral + accuracy.false > 0;
  return panel("accuracy", title, null,
    note(`Checked on ${count(accuracy.tweets, "tweet")} whose hour is over; ${whole(accuracy.viral)} went viral.`),
    el("div.figures",
      judged && [
        figure(whole(accuracy.early), "early: before the tweet was viral"),
        figure(whole(accuracy.late), "late: when it already was"),
        figure(whole(accuracy.false), "false: it never went viral"),
        figure(whole(accuracy.missed), "missed: viral with no alert"),
      ],
      accuracy.median_lead != null && figure(duration(accuracy.median_lead), "median warning"),
      accuracy.typical_error != null && figure(`${accuracy.typical_error.toFixed(2)}×`, "typical miss of the 5-minute forecast"),
      accuracy.in_range != null && figure(percent(accuracy.in_range), "ended inside the 80% range")),
    judged && accuracy.thresholds.length > 0 && [el("h3", "What alerting at other chances would have sent"), thresholdTable(accuracy.thresholds, chosen)]);
}

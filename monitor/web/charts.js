// The charts, as SVG drawn at its size on screen so that its type stays sharp and readable on a phone.

const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);
const trace = (points) => points.map(([x, y], index) => `${index ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");
const area = (points, floor) => trace([[points[0][0], floor], ...points, [points.at(-1)[0], floor]]);

/** The least round number, with a round half, that is not below `value`. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

function gridLines(values, y, left, right) {
  return values.map((value) => [
    svg("line.grid", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text.end", { x: left - 6, y: y(value) + 4 }, value >= 1000 ? SHORT.format(value) : rough(value)),
  ]);
}

function bar(share, tone = "") {
  const width = `${(100 * Math.min(1, Math.max(0, share || 0))).toFixed(1)}%`;
  return svg("svg.bar", { "aria-hidden": true }, svg("rect.track", { width: "100%" }), svg(`rect.fill${tone}`, { width }));
}

const legend = (entries) =>
  el("ul.legend", Object.entries(entries).map(([tone, text]) => el("li", el(`i.${tone}`), text)));

const TICK_STEPS = [5, 15, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY];

function timeTicks(from, to, room) {
  const least = (to - from) / room;
  const step = TICK_STEPS.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY) * DAY;
  const shift = view.utc ? 0 : new Date(to * 1000).getTimezoneOffset() * 60;
  const ticks = [];
  for (let time = Math.ceil((from - shift) / step) * step + shift; time <= to; time += step) {
    ticks.push([time, clock(time, step < 60 ? "second" : (time - shift) % DAY ? "minute" : "day")]);
  }
  return ticks;
}

/** Every moment gets a pin; the most surprising get their first word too, as far as there is room. */
function momentMarks(moments, x, right, bottom) {
  const taken = moments.map((moment) => [x(moment.time), x(moment.time), moment]);
  return [...moments].sort((a, b) => b.surprise - a.surprise).map((moment) => {
    const at = x(moment.time);
    const word = [...(moment.words[0] ?? "")].slice(0, 16).join("");
    const length = 10 + [...word].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 13 : 7.2), 0);
    const span = [[at, at + length], [at - length, at]].find(([start, end]) =>
      start > 0 && end < right && taken.every(([from, to, owner]) => owner === moment || end + 5 < from || start - 5 > to));
    if (span) taken.push([...span, moment]);
    return svg("g.mark",
      svg("line", { x1: at, x2: at, y1: 10, y2: bottom }),
      svg("circle", { cx: at, cy: 10, r: 3.5 }),
      span && svg(span[0] === at ? "text" : "text.end", { x: span[0] === at ? at + 7 : at - 7, y: 14 }, word));
  });
}

/** The series as rates, in the unit that suits its step. */
function rates(series) {
  const step = series[1].time - series[0].time;
  const [seconds, unit] = step <= 120 ? [60, "minute"] : [HOUR, "hour"];
  const rate = (point) => ({ ...point, tweets: (point.tweets * seconds) / step, retweets: (point.retweets * seconds) / step });
  return { points: series.map(rate), step, unit };
}

const CHART_LEFT = 40;
const nearest = (points, time) => largest(points, (point) => -Math.abs(point.time - time));

function streamChart(data, width) {
  if (data.series.length < 2) {
    return panel("stream", "Volume and surprise", null, empty("The chart begins after the first seconds of tweets."));
  }
  const { points, step, unit } = rates(data.series);
  const [from, to, right] = [points[0].time, points.at(-1).time, width - 4];
  const x = scale(from, to, CHART_LEFT, right);
  const mostVolume = ceiling(Math.max(1, ...points.map((point) => point.tweets + point.retweets)));
  const mostSurprise = ceiling(Math.max(0.01, ...points.map((point) => point.surprise)));
  const [volume, surprise] = [scale(0, mostVolume, 128, 26), scale(0, mostSurprise, 184, 146)];
  const along = (y) => points.map((point) => [x(point.time), y(point)]);
  const all = along((point) => volume(point.tweets + point.retweets));
  const wows = along((point) => surprise(Math.max(0, point.surprise)));
  const moments = data.moments.filter((moment) => moment.time >= from).map((each) => ({ ...each, time: Math.min(each.time, to) }));
  const chosen = view.cursor === null ? null : nearest(points, view.cursor);
  const key = { tweets: `tweets a${unit === "hour" ? "n" : ""} ${unit}`, retweets: "retweets", wows: "surprise, in wows" };
  const near = chosen && moments.find((moment) => Math.abs(moment.time - chosen.time) <= Math.max(step, (to - from) / 150));
  const reading = chosen && {
    tweets: `${rough(chosen.tweets)} ${key.tweets}`,
    retweets: `${rough(chosen.retweets)} retweets`,
    wows: `${rough(chosen.surprise)} wows`,
  };
  const label = `Volume and surprise from ${when(from, data)} to ${when(to, data)}. The arrow keys read out values.`;
  const readout = chosen && el("b", when(chosen.time, data), near && [" ", wordList(near.words.slice(0, 3))]);
  return panel("stream", "Volume and surprise",
    el("div.readout", { "aria-live": chosen ? "polite" : null }, readout, legend(reading ?? key)),
    svg("svg.chart", { id: "chart", viewBox: `0 0 ${width} 204`, role: "img", tabindex: 0, "aria-label": label },
      gridLines([0, mostVolume / 2, mostVolume], volume, CHART_LEFT, right),
      gridLines([0, mostSurprise], surprise, CHART_LEFT, right),
      svg("path.retweets", { d: area(all, volume(0)) }),
      svg("path.tweets", { d: area(along((point) => volume(point.tweets)), volume(0)) }),
      svg("path.wows", { d: area(wows, surprise(0)) }),
      timeTicks(from, to, width / 90).map(([time, text]) => x(time) < right - 18 && svg("text.middle", { x: x(time), y: 201 }, text)),
      momentMarks(moments, x, right, surprise(0)),
      chosen && svg("line.cursor", { x1: x(chosen.time), x2: x(chosen.time), y1: 22, y2: surprise(0) })));
}

/** One tweet's first hour: what happened, what we forecast along the way, and the range from here on. */
function curveChart(tweet, data, width) {
  const age = Math.min(HOUR, Math.max(0, data.time - tweet.time));
  const curve = [...tweet.curve.filter((point) => point.age < age), { ...tweet, age }];
  const highest = Math.max(2, tweet.high, tweet.retweets, ...curve.map((point) => Math.min(point.forecast, 2 * tweet.high)));
  const most = ceiling(data.viral < 3 * highest ? Math.max(highest, data.viral) : highest);
  const right = width - 4;
  const [x, y] = [scale(0, HOUR, CHART_LEFT, right), scale(0, most, 160, 16)];
  const at = (seconds, retweets) => [x(seconds), y(Math.min(most, retweets))];
  const [nowX, nowY] = at(age, tweet.retweets);
  const alerted = tweet.alerted_at == null ? null : x(Math.max(0, tweet.alerted_at - tweet.time));
  const minutes = (minute) => svg(minute < 60 ? "text.middle" : "text.end", { x: x(minute * 60), y: 177 }, `${minute} min`);
  return [
    svg("svg.chart", { viewBox: `0 0 ${width} 182`, role: "img", "aria-label": "Retweets and forecast over the first hour" },
      gridLines([0, most / 2, most].filter(Number.isInteger), y, CHART_LEFT, right),
      [0, 15, 30, 45, 60].map(minutes),
      age < HOUR && svg("path.range", { d: trace([[nowX, nowY], at(HOUR, tweet.high), at(HOUR, tweet.low)]) }),
      data.viral <= most && [
        svg("line.threshold", { x1: CHART_LEFT, x2: right, y1: y(data.viral), y2: y(data.viral) }),
        svg("text.end.hot", { x: right, y: y(data.viral) - 4 }, `viral: ${whole(data.viral)}`),
      ],
      alerted !== null && svg("g.mark", svg("line", { x1: alerted, x2: alerted, y1: 6, y2: y(0) }),
        svg("circle", { cx: alerted, cy: 6, r: 3.5 }), svg("text", { x: Math.min(alerted + 7, right - 30), y: 10 }, "alert")),
      svg("path.forecast", { d: trace(curve.map((point) => at(point.age, point.forecast))) }),
      svg("path.actual", { d: trace(curve.map((point) => at(point.age, point.retweets))) }),
      svg("circle.now", { cx: nowX, cy: nowY, r: 3.5 })),
    legend({ tweets: "retweets", forecast: "the hour's forecast, as it stood", ...(age < HOUR && { retweets: "80% range" }) }),
  ];
}

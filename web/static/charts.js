// The charts, as SVG drawn at its size on screen so that its type stays sharp and readable on a phone.

const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);
const trace = (points) => points.map(([x, y], index) => `${index ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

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

/** Every moment gets a pin; the latest and the most surprising get their first word too, as far as there is room. */
function momentMarks(moments, x, right, bottom) {
  const taken = [];
  const isFree = ([start, end]) => start > 0 && end < right && taken.every(([from, to]) => end + 8 < from || start - 8 > to);
  const earlier = moments.slice(0, -1).sort((a, b) => b.surprise - a.surprise);
  return [...moments.slice(-1), ...earlier].map((moment) => {
    const at = x(moment.time);
    const letters = [...(moment.words[0] ?? "")];
    if (letters.length > 18) letters.splice(17, Infinity, "…");
    const length = letters.reduce((sum, letter) => sum + (letter > "\u2e7f" ? 13 : 7.2), 10);
    const span = [[at, at + length], [at - length, at]].find(isFree);
    if (span) taken.push(span);
    const [top, after] = [span ? 10 : 23, span?.[0] === at];
    return svg(span ? "g.mark" : "g.mark.minor",
      svg("line", { x1: at, x2: at, y1: top, y2: bottom }),
      svg("circle", { cx: at, cy: top, r: span ? 3.5 : 2.5 }),
      span && svg(after ? "text" : "text.end", { x: after ? at + 7 : at - 7, y: 14 }, letters.join("")));
  });
}

/** The series merged into as many columns as suit the width, as rates. Columns keep their edges as the series grows. */
function columnsOf({ series, time: now }, width) {
  const narrowest = series[1].time - series[0].time;
  const step = narrowest * 2 ** Math.max(0, Math.ceil(Math.log2(series.length / Math.max(70, width / 11))));
  const [unitSeconds, unit] = step <= 600 ? [60, "a minute"] : [HOUR, "an hour"];
  const columns = [];
  for (const point of series) {
    const time = Math.floor(point.time / step) * step;
    if (columns.at(-1)?.time !== time) columns.push({ time, tweets: 0, retweets: 0, surprise: 0 });
    const column = columns.at(-1);
    const seconds = Math.min(step, Math.max(now - time, step / 3)); // the last column is not full yet
    column.tweets += (point.tweets * unitSeconds) / seconds;
    column.retweets += (point.retweets * unitSeconds) / seconds;
    column.surprise = Math.max(column.surprise, point.surprise);
  }
  return { columns, step, unit, from: columns[0].time, to: columns.at(-1).time + step };
}

const CHART_LEFT = 40;

function streamChart(data, width) {
  const title = "Volume and surprise";
  if (data.series.length < 2) return panel("stream", title, null, empty("The chart begins after the first seconds of tweets."));
  const { columns, step, unit, from, to } = columnsOf(data, width);
  const x = scale(from, to, CHART_LEFT, width);
  const mostVolume = ceiling(Math.max(1, ...columns.map((column) => column.tweets + column.retweets)));
  const mostSurprise = ceiling(Math.max(1, ...columns.map((column) => column.surprise)));
  const [volume, surprise] = [scale(0, mostVolume, 128, 30), scale(0, mostSurprise, 184, 146)];
  const thickness = 0.82 * (x(from + step) - x(from));
  const block = (column, y, value) => `M${x(column.time).toFixed(1)} ${y(0)}V${y(value).toFixed(1)}h${thickness.toFixed(1)}V${y(0)}Z`;
  const blocks = (y, measure) => ({ d: columns.map((column) => block(column, y, measure(column))).join("") });
  const moments = data.moments.filter((moment) => moment.time >= from);

  const chosen = view.cursor !== null && (columns.findLast((column) => column.time <= view.cursor) ?? columns[0]);
  const within = chosen && moments.find((moment) => moment.time >= chosen.time && moment.time < chosen.time + step);
  const key = chosen
    ? { tweets: `${rough(chosen.tweets)} tweets ${unit}`, retweets: `${rough(chosen.retweets)} retweets`, wows: `${rough(chosen.surprise)} wows` }
    : { tweets: `tweets ${unit}`, retweets: "retweets", wows: "surprise, in wows" };
  const readout = chosen && el("b", when(chosen.time, data), within && [" ", wordList(within.words.slice(0, 3))]);
  const label = `${title} from ${when(from, data)} to ${when(data.time, data)}. The arrow keys read out values.`;
  return panel("stream", title,
    el("div.readout", { "aria-live": chosen ? "polite" : null }, readout, legend(key)),
    svg("svg.chart", { id: "chart", viewBox: `0 0 ${width} 204`, role: "img", tabindex: 0, "aria-label": label },
      { "data-from": from, "data-to": to, "data-step": step },
      gridLines([0, mostVolume / 2, mostVolume], volume, CHART_LEFT, width),
      gridLines([0, mostSurprise], surprise, CHART_LEFT, width),
      momentMarks(moments, x, width, surprise(0)),
      svg("path.retweets", blocks(volume, (column) => column.tweets + column.retweets)),
      svg("path.tweets", blocks(volume, (column) => column.tweets)),
      svg("path.wows", blocks(surprise, (column) => column.surprise)),
      timeTicks(from, to, width / 90).map(([time, text]) => x(time) < width - 24 && svg("text.middle", { x: x(time), y: 201 }, text)),
      chosen && svg("rect.cursor", { x: x(chosen.time), width: thickness, y: 30, height: 154 })));
}

/** One tweet's first hour: what happened, what we forecast along the way, and the range from here on. */
function curveChart(tweet, data, width) {
  const age = Math.min(HOUR, Math.max(0, data.time - hourStart(tweet)));
  const curve = [...tweet.curve.filter((point) => point.age < age), { ...tweet, age }];
  const highest = Math.max(2, tweet.high, tweet.retweets, ...curve.map((point) => point.forecast));
  const most = ceiling(data.viral < 3 * highest ? Math.max(highest, data.viral) : highest);
  const right = width - 4;
  const [x, y] = [scale(0, HOUR, CHART_LEFT, right), scale(0, most, 160, 16)];
  const at = (seconds, retweets) => [x(seconds), y(retweets)];
  const [nowX, nowY] = at(age, tweet.retweets);
  const alerted = tweet.alerted_at == null ? null : x(Math.max(0, tweet.alerted_at - hourStart(tweet)));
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

// The chart of volume and surprise. Dragging on it, or Shift and the arrow keys, chooses a stretch of time.

const VOLUME_STEPS = 240;
const VOLUME_HEIGHT = 176;

/** Narrow columns are plain counts: one tweet in a second is not sixty a minute. */
function unitOf(step) {
  if (step < 60) return [step, `in ${duration(step)}`];
  return step <= 600 ? [60, "a minute"] : step < DAY ? [HOUR, "an hour"] : [DAY, "a day"];
}

/**
 * A series merged into as many columns as suit the width, as rates, with the stretch that they cover.
 * Columns keep their edges as the series grows. One at either end is a rate over the part that was observed.
 */
function columnsOf(series, narrowest, data, width) {
  const steps = (series.at(-1).time - series[0].time) / narrowest + 1;
  const step = narrowest * 2 ** Math.max(0, Math.ceil(Math.log2(steps / Math.max(70, width / 8))));
  const [unitSeconds, unit] = unitOf(step);
  const start = Math.max(series[0].time, data.began);
  const end = Math.min(series.at(-1).time + narrowest, data.time);
  const columns = [];
  for (const point of series) {
    const time = Math.floor(point.time / step) * step;
    if (columns.at(-1)?.time !== time) columns.push({ time, tweets: 0, retweets: 0, surprise: 0 });
    const column = columns.at(-1);
    const observed = Math.min(time + step, end) - Math.max(time, start);
    const seconds = step < 60 ? step : Math.max(observed, step / 3);
    column.tweets += (point.tweets * unitSeconds) / seconds;
    column.retweets += (point.retweets * unitSeconds) / seconds;
    column.surprise = Math.max(column.surprise, point.surprise ?? 0);
  }
  const [from, to] = [columns[0].time, columns.at(-1).time + step];
  return { columns, step, unit, from, to, width, x: scale(from, to, AXIS_WIDTH, width) };
}

/** What the chart shows: the snapshot's series or, under a filter, the history's, which has no surprise. Null if there is nothing. */
function volumeOf(data, width) {
  const { series } = data;
  if (!isFiltered() && series.length > 1) {
    return { ...columnsOf(series, series[1].time - series[0].time, data, width), hasSurprise: true };
  }
  const found = past.volume("volume", { ...filter(), steps: VOLUME_STEPS }).data;
  return found?.series.length > (isFiltered() ? 0 : 1) ? columnsOf(found.series, found.step, data, width) : null;
}

/** Every moment gets a pin; the latest and the most surprising get their first word too, as far as there is room. */
function momentPins(moments, { x, width }, bottom) {
  const taken = [];
  const isFree = ([start, end]) => start > 0 && end < width && taken.every(([from, to]) => end + 8 < from || start - 8 > to);
  const earlier = moments.slice(1).sort((a, b) => b.surprise - a.surprise);
  return [...moments.slice(0, 1), ...earlier].map((moment) => {
    const at = x(moment.time);
    const name = shortened(moment.words[0] ?? "", 18);
    const length = textWidth(name) + 10;
    const span = [[at, at + length], [at - length, at]].find(isFree);
    if (span) taken.push(span);
    const top = span ? 9 : 21;
    const after = span?.[0] === at;
    return el(span ? "g.mark" : "g.mark.minor",
      el("line", { x1: at, x2: at, y1: top, y2: bottom }),
      el("circle", { cx: at, cy: top, r: span ? 3.5 : 2.5 }),
      span && el(after ? "text" : "text.end", { x: after ? at + 7 : at - 7, y: 13 }, name));
  });
}

const dragged = (step) => ({ from: Math.min(view.anchor, view.cursor), to: Math.max(view.anchor, view.cursor) + step });

function volumeControls({ from, to, step, width }) {
  const column = (time) => clamp(Math.floor(time / step) * step, from, to - step);
  const pointed = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return column(scale(box.left + (AXIS_WIDTH * box.width) / width, box.right, from, to)(event.clientX));
  };
  const letGo = () => choose({ anchor: null, cursor: null });
  const lookAt = (range) => {
    letGo();
    location.hash = filterAddress({ from: Math.floor(range.from), to: Math.ceil(range.to) });
  };
  return {
    tabindex: 0,
    onPointerDown: (event) => {
      if (event.button !== 0) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      choose({ cursor: pointed(event), anchor: past.searchable() ? pointed(event) : null });
    },
    onPointerMove: (event) => choose({ cursor: pointed(event) }),
    onPointerUp: () => (view.anchor !== null && view.anchor !== view.cursor ? lookAt(dragged(step)) : choose({ anchor: null })),
    onPointerLeave: (event) => event.pointerType !== "touch" && letGo(),
    onPointerCancel: letGo,
    onBlur: () => setTimeout(letGo),
    onKeyDown: (event) => {
      const columns = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
      if (event.key === "Escape") letGo();
      if (event.key === "Enter" && view.anchor !== null) lookAt(dragged(step));
      if (!columns) return;
      event.preventDefault();
      const cursor = column((view.cursor ?? to) + columns * step);
      choose({ cursor, anchor: event.shiftKey && past.searchable() ? (view.anchor ?? view.cursor ?? cursor) : null });
    },
  };
}

function volumeReadout({ columns, step, unit, hasSurprise }, data) {
  const chosen = view.cursor !== null && (columns.findLast((column) => column.time <= view.cursor) ?? columns[0]);
  const key = chosen
    ? { tweets: `${rough(chosen.tweets)} tweets ${unit}`, retweets: `${rough(chosen.retweets)} retweets`, wows: `${rough(chosen.surprise)} wows` }
    : { tweets: `tweets ${unit}`, retweets: "retweets", wows: "surprise, in wows" };
  const range = chosen && view.anchor !== null && dragged(step);
  const style = step < 60 ? "second" : "minute";
  return el("div.readout", { "aria-live": chosen ? "polite" : null },
    range ? el("b", stretch(range.from, range.to, style)) : [
      chosen && el("b", when(chosen.time, data, style)),
      legend({ ...key, wows: hasSurprise && key.wows }),
    ]);
}

/** `moments` come latest first. */
function volumeChart(volume, moments, data) {
  const { columns, step, from, to, width, x, hasSurprise } = volume;
  const bottom = VOLUME_HEIGHT - 20;
  const mostVolume = ceiling(Math.max(2, ...columns.map((column) => column.tweets + column.retweets)));
  const mostSurprise = ceiling(Math.max(1, ...columns.map((column) => column.surprise)));
  const y = scale(0, mostVolume, hasSurprise ? bottom - 44 : bottom, 28);
  const wows = scale(0, mostSurprise, bottom, bottom - 28);
  const marked = view.cursor !== null && (view.anchor === null ? { from: view.cursor, to: view.cursor + step } : dragged(step));
  const keys = past.searchable() ? "; with Shift they mark a stretch, and Enter looks at it" : "";
  return [
    volumeReadout(volume, data),
    chart(width, VOLUME_HEIGHT, `Volume from ${stretch(from, to)}. The arrow keys read out values${keys}.`,
      { id: "chart", class: past.searchable() && "draggable", ...volumeControls(volume) },
      gridLines([0, mostVolume / 2, mostVolume], y, width),
      hasSurprise && gridLines([0, mostSurprise], wows, width),
      momentPins(moments.filter((moment) => moment.time >= from && moment.time < to), volume, bottom),
      columnPath("path.retweets", columns, step, x, y, (column) => column.tweets + column.retweets),
      columnPath("path.tweets", columns, step, x, y, (column) => column.tweets),
      hasSurprise && columnPath("path.wows", columns, step, x, wows, (column) => column.surprise),
      timeAxis(from, to, x, VOLUME_HEIGHT - 3),
      marked && el("rect.cursor", { x: x(marked.from), width: x(marked.to) - x(marked.from), y: 24, height: bottom - 24 })),
  ];
}

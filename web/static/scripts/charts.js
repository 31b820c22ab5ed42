// What the charts share. They are SVG drawn at their size on screen, so that their type stays readable on a phone.

const AXIS_WIDTH = 40;
const PRINTED_WIDTH = 420;
const TICK_STEPS = [5, 15, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY];

const widths = {}; // of the elements that have data-width, as last drawn

const widthOf = (name) => (view.printing ? PRINTED_WIDTH : (widths[name] ?? 600));

/** Returns whether any has changed, so that its chart must be drawn again. */
function measureWidths() {
  const changed = [...document.querySelectorAll("[data-width]")].filter(
    (node) => node.clientWidth > 0 && node.clientWidth !== widths[node.dataset.width]);
  for (const node of changed) widths[node.dataset.width] = node.clientWidth;
  return changed.length > 0;
}

const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);
const trace = (points) => points.map(([x, y], index) => `${index ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

const chart = (width, height, label, ...marks) =>
  el("svg.chart", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, ...marks);

/** The least round number, with a round half, that is not below `value`. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

const gridLines = (values, y, right) =>
  values.map((value) => [
    el("line.grid", { x1: AXIS_WIDTH, x2: right, y1: y(value), y2: y(value) }),
    el("text.end", { x: AXIS_WIDTH - 6, y: y(value) + 4 }, value >= 1000 ? SHORT.format(value) : rough(value)),
  ]);

/** Round times between two others, as [time, label]. */
function timeTicks(from, to, width) {
  const least = ((to - from) * 90) / width;
  const step = TICK_STEPS.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY) * DAY;
  const shift = (time) => (view.utc ? 0 : new Date(time * 1000).getTimezoneOffset() * 60);
  const ticks = [];
  for (let local = Math.ceil((from - shift(from)) / step) * step; local + shift(local) <= to; local += step) {
    const time = local + shift(local);
    ticks.push([time, clock(time, step < 60 ? "second" : local % DAY ? "minute" : "date")]);
  }
  return ticks;
}

const timeAxis = (from, to, x, y) =>
  timeTicks(from, to, x(to) - x(from)).map(([time, text]) =>
    x(time) < x(to) - 3 * text.length && el("text.middle", { x: x(time), y }, text));

/** Columns from zero, as one path. */
function columnPath(selector, columns, step, x, y, measure) {
  const block = (column) => {
    const width = 0.82 * (x(column.time + step) - x(column.time));
    return `M${x(column.time).toFixed(1)} ${y(0)}V${y(measure(column)).toFixed(1)}h${width.toFixed(1)}V${y(0)}Z`;
  };
  return el(selector, { d: columns.filter((column) => measure(column) > 0).map(block).join("") });
}

/** Roughly, in pixels. Chinese and Japanese letters are twice as wide as Latin ones. */
const textWidth = (text) => sum([...text], (letter) => (letter > "\u2e7f" ? 13 : 7.2));

const shortened = (text, letters) => ([...text].length > letters ? `${[...text].slice(0, letters - 1).join("")}…` : text);

const bar = (share, tone = "") =>
  el("span.bar", { "aria-hidden": true }, el("i", { class: tone, style: { width: `${100 * clamp(share || 0, 0, 1)}%` } }));

const legend = (entries) =>
  el("ul.legend", Object.entries(entries).map(([tone, text]) => text && el("li", el(`i.${tone}`), text)));

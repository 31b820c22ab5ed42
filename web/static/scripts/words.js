// Numbers, times and names in plain words.

const HOUR = 3600;
const DAY = 86400;
const UNKNOWN = "–";
const LEAST_MARKED_SHARE = 0.1;
const WOWS = "A wow is one bit of surprise: how far some words change what a listener expects to hear next.";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

const whole = (value) => (value == null ? UNKNOWN : WHOLE.format(value));
const short = (value) => (value >= 100000 ? SHORT.format(value) : whole(value));
const rough = (value) => (value == null ? UNKNOWN : value >= 100 ? short(value) : ROUGH.format(value));
const percent = (share) => (share == null ? UNKNOWN : `${share < 0.1 ? rough(+(share * 100).toFixed(1)) : whole(share * 100)}%`);
const chance = (p) => (p < 0.01 ? "<1%" : p > 0.99 ? ">99%" : `${whole(p * 100)}%`);
const plural = (value, noun) => (value === 1 ? noun : `${noun.replace(/y$/, "ie")}s`);
const count = (value, noun) => `${whole(value)} ${plural(value, noun)}`;

function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  const [unit, name] =
    seconds < 59.5 ? [1, "s"] : seconds < 1.5 * HOUR ? [60, "min"] : seconds < 2 * DAY ? [HOUR, "h"] : [DAY, "days"];
  return `${whole(Math.max(0, seconds) / unit)}\u00a0${name}`;
}

const TIME_STYLES = {
  second: { hour: "2-digit", minute: "2-digit", second: "2-digit" },
  minute: { hour: "2-digit", minute: "2-digit" },
  date: { day: "numeric", month: "short", year: "numeric" },
  zone: { timeZoneName: "short" },
};
const timeFormats = {};

function timeFormat(style) {
  const options = { ...TIME_STYLES[style], hourCycle: "h23", timeZone: view.utc ? "UTC" : undefined };
  return (timeFormats[style + view.utc] ??= new Intl.DateTimeFormat("en-GB", options));
}

const clock = (time, style) => (time == null ? UNKNOWN : timeFormat(style).format(time * 1000));
const zone = (time) => timeFormat("zone").formatToParts(time * 1000).find((part) => part.type === "timeZoneName").value;
const dated = (time, style = "minute") => `${clock(time, "date")}, ${clock(time, style)}`;
const sameDay = (one, other) => clock(one, "date") === clock(other, "date");

/** A time of day, with its date unless that is plain: the stream's today while live, or the run's only day. */
function when(time, data, style = "minute") {
  const plain = sameDay(time, data.time) && (!data.ended || sameDay(data.began, data.time));
  return plain ? clock(time, style) : dated(time);
}

const stretch = (from, to, style = "minute") => `${dated(from, style)} to ${sameDay(from, to) ? clock(to, style) : dated(to, style)}`;

/** When, and while the stream runs, how long ago by its clock. */
const timeAndAge = (time, data, style) =>
  data.ended || data.time - time > DAY ? when(time, data, style) : `${when(time, data, style)} · ${duration(data.time - time)} ago`;

function handle(user, id = user) {
  if (!user) return el("span.user.gone", "Unknown account");
  const name = el("bdi", `@${user}`);
  return past.searchable() ? el("a.user", { href: detailAddress("account", id || user) }, name) : el("span.user", name);
}

const wordList = (words) => words.map((word, index) => [index > 0 && " · ", el("bdi", word)]);

const tweetText = (text) => (text ? el("p.text", { dir: "auto" }, text) : el("p.text.gone", "Text deleted or not seen"));

/** An address is somebody else's text, so only one on the web becomes a link. */
const webLink = (url, ...content) =>
  /^https?:\/\//.test(url ?? "") && el("a.out", { href: url, target: "_blank", rel: "noopener noreferrer" }, ...content);

const outLink = (url) => webLink(url, `Open on ${url?.startsWith("https://bsky.app/") ? "Bluesky" : "X"}\u00a0↗`);
const bareLink = (url) => url.replace(/^https?:\/\/(www\.)?/, "");

/** The shares of a tweet's, story's or alert's spread that did not come from people acting alone. */
const shareMarks = ({ coordinated, automated }) => [
  coordinated >= LEAST_MARKED_SHARE && el("span.tag.together", `${percent(coordinated)} from accounts acting together`),
  automated >= LEAST_MARKED_SHARE && el("span.tag.together", `${percent(automated)} from automated clients`),
];

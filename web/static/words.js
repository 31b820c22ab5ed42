// Numbers and times in plain words, and what the reader has chosen to see.

const view = {
  utc: false,
  paused: false,
  list: null, // null follows the state: rising while live, went viral once finished
  order: null, // of topics, likewise
  allTweets: false,
  allMoments: false,
  allTopics: false,
  tweet: null, // the id that is open in detail
  cursor: null, // the stream time that the chart's readout shows
};

const HOUR = 3600;
const DAY = 86400;
const UNKNOWN = "–";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

const whole = (value) => (value == null ? UNKNOWN : WHOLE.format(value));
const short = (value) => (value >= 10000 ? SHORT.format(value) : whole(value));
const rough = (value) => (value == null ? UNKNOWN : value >= 100 ? short(value) : ROUGH.format(value));
const percent = (share) => (share == null ? UNKNOWN : `${share < 0.1 ? rough(+(share * 100).toFixed(1)) : whole(share * 100)}%`);
const chance = (p) => (p < 0.01 ? "<1%" : p > 0.99 ? ">99%" : `${whole(p * 100)}%`);
const count = (value, noun) => `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;

function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  const [unit, name] =
    seconds < 59.5 ? [1, "s"] : seconds < 1.5 * HOUR ? [60, "min"] : seconds < 2 * DAY ? [HOUR, "h"] : [DAY, "days"];
  return `${whole(Math.max(0, seconds) / unit)}\u00a0${name}`;
}

const TIME_STYLES = {
  second: { hour: "2-digit", minute: "2-digit", second: "2-digit" },
  minute: { hour: "2-digit", minute: "2-digit" },
  day: { day: "numeric", month: "short" },
  dayMinute: { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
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

/** A time of day, with its date unless that is the stream's today. */
const when = (time, data) => clock(time, clock(time, "date") === clock(data.time, "date") ? "second" : "dayMinute");

/** How long ago by the stream's clock, or once that has stopped, when. */
const ago = (time, data) => (data.state === "finished" ? when(time, data) : `${duration(data.time - time)} ago`);

/** A tweet's hour runs from its posting or, if it was already old when first seen, from then. */
const hourStart = (tweet) => tweet.joined_at ?? tweet.time;
const hourName = (tweet) => (tweet.joined_at == null ? "its first hour" : "its first hour in this stream");

const handle = (user) => el("bdi.user", user ? `@${user}` : "Unknown author");

const wordList = (words) => words.map((word, index) => [index > 0 && " · ", el("bdi", word)]);

const tweetText = (text) => (text ? el("p.text", { dir: "auto" }, text) : el("p.text.gone", "Text deleted or not seen"));

function outLink(url) {
  if (!url?.startsWith("https://")) return null;
  const site = url.startsWith("https://bsky.app/") ? "Bluesky" : "X";
  return el("a.out", { href: url, target: "_blank", rel: "noopener noreferrer" }, `Open on ${site}\u00a0↗`);
}

// Puts the page together, follows the API (or shows the report's one snapshot), and answers keys and clicks.

const POLL_MS = 1000;
const TIMEOUT_MS = 8000;
const FAILURES_TO_DISCONNECT = 2;

const GLOSSARY = "A wow is one bit of surprise: how far some words change what the listener expects to hear next. " +
  "An author's readers are their known followers, and those who have retweeted or often mentioned them.";

const byId = (id) => document.getElementById(id);
const report = byId("snapshot").textContent;
let latest = report ? JSON.parse(report) : null;
let failures = 0;

function currentState() {
  // A replay that has finished and gone away has nothing more to say, so its page is still the truth.
  return failures >= FAILURES_TO_DISCONNECT && latest?.state !== "finished" ? "disconnected" : (latest?.state ?? "starting");
}

function topBar(data, state) {
  const [tone, name] = STATES[state];
  const time = data?.time;
  return [
    el("h1", svg("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: "M2 17h5l3-12 4 15 2-6h6" })), "wowcast"),
    el("p.source", el("bdi", data?.health.source ?? "")),
    el("div.tools",
      time != null && el("p.clock", { title: "The stream's own clock" },
        el("span", state === "finished" && "to ", clock(time, "date")), " ", el("b", clock(time, "second"))),
      time != null && el("button", sets("utc", !view.utc), { title: "Switch between your time zone and UTC" }, zone(time)),
      data && state !== "finished" && el("button", sets("paused", !view.paused), view.paused ? "Resume" : "Pause")),
    view.paused ? el("p.state.warn", "Paused") : el(`p.state.${tone}`, report ? "Report" : state === "live" ? "Live" : name),
  ];
}

function notice(data, state) {
  const [tone, name, advice] = STATES[state];
  const problem = state === "problem" && data.health.problem;
  return data && advice && el(`p.${tone}`, el("b", `${name}. `), problem || advice);
}

function splash(state) {
  const texts = {
    starting: "Loading the models. The very first run also compiles them, which takes about half a minute.",
    disconnected: "wowcast is not answering. We keep trying.",
    finished: "The stream ended without a single tweet.",
  };
  return el("section.splash", calm(STATES[state][1], texts[state] ?? "This page fills in when the first one arrives. A large archive is sorted first."));
}

/** The width inside an element whose children are padded by --pad. */
const widthInside = (node) =>
  Math.max(240, node.clientWidth - 2 * parseFloat(getComputedStyle(node).getPropertyValue("--pad")));

function views(data) {
  return [
    el("div.headlines", momentHeadline(data), tweetHeadline(data), feedHeadline(data)),
    streamChart(data, widthInside(byId("main"))),
    el("div.columns", tweetPanel(data), momentPanel(data)),
    topicPanel(data),
    el("div.columns", accuracyPanel(data), healthPanel(data)),
    el("p.note.glossary", GLOSSARY),
  ];
}

/** Lists reorder under the keyboard's focus, which must stay with its tweet rather than with its row. */
function keepingFocus(change) {
  const focused = document.activeElement;
  const [{ set, value }, section] = [focused.dataset, focused.closest("section")];
  change();
  if (set !== "tweet" || (focused.isConnected && focused.dataset.value === value)) return;
  [...(section?.querySelectorAll(".opener") ?? [])].find((button) => button.dataset.value === value)?.focus({ preventScroll: true });
}

function render() {
  const state = currentState();
  const data = latest && { ...latest, state };
  const [detail, moment] = [byId("detail"), state !== "finished" && data?.moments.at(-1)];
  const trouble = STATES[state][0] === "bad" && STATES[state][1];
  document.body.dataset.state = state;
  document.title = [trouble || (moment && moment.words.slice(0, 3).join(" ")) || data?.health.source, "wowcast"].filter(Boolean).join(" – ");
  keepingFocus(() => {
    patch(byId("top"), topBar(data, state));
    patch(byId("notice"), [notice(data, state)]);
    patch(byId("spoken"), [moment && el("p", `Moment: ${moment.words.join(", ")}`)]);
    patch(byId("main"), data?.time == null ? [splash(state)] : views(data));
  });
  if (view.tweet !== null && data) {
    if (!detail.open) {
      patch(detail, [tweetDetail(data, 600)]); // something to focus on opening; only then has it a width
      detail.showModal();
    }
    patch(detail, [tweetDetail(data, widthInside(detail))]);
  } else {
    detail.close();
    patch(detail, []);
  }
}

function choose(name, value) {
  if (view[name] === value) return;
  view[name] = value;
  render();
}

async function poll() {
  try {
    const response = await fetch("api/snapshot", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const body = await response.json();
    if (!response.ok && body.error !== "Starting") throw new Error(body.error);
    if (!view.paused) latest = response.ok ? body : null;
    failures = 0;
  } catch {
    failures += 1;
  }
  setTimeout(poll, document.hidden || latest?.state === "finished" ? 5 * POLL_MS : POLL_MS);
  render();
}

/** Moves the chart's cursor to the column that holds the time which `find` gives. */
function moveCursor(chart, find) {
  const [from, to, step] = ["from", "to", "step"].map((name) => Number(chart.dataset[name]));
  choose("cursor", Math.min(to - step, Math.max(from, Math.floor(find(from, to, step) / step) * step)));
}

function pointAt(event) {
  const chart = event.target.closest("#chart");
  const box = chart?.getBoundingClientRect();
  if (chart) moveCursor(chart, (from, to) => scale(box.left + CHART_LEFT, box.right, from, to)(event.clientX));
  else if (document.activeElement.id !== "chart") choose("cursor", null);
}

function stepCursor(event) {
  const columns = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
  if (event.target.id !== "chart" || !columns) return;
  event.preventDefault();
  moveCursor(event.target, (from, to, step) => (view.cursor ?? to) + columns * step);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-set]");
  if (button) choose(button.dataset.set, JSON.parse(button.dataset.value));
  else if (target.id === "detail") choose("tweet", null);
});
document.addEventListener("pointermove", pointAt);
document.addEventListener("pointerdown", pointAt);
document.addEventListener("keydown", stepCursor);
document.addEventListener("focusout", ({ target }) => target.id === "chart" && setTimeout(choose, 0, "cursor", null));
byId("detail").addEventListener("close", ({ target }) => target.open || choose("tweet", null));
addEventListener("resize", render);

render();
if (!report) poll();

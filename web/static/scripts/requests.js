// Follows the server: the snapshot every second, and whatever else the page is showing.

const POLL_MS = 1000;
const TIMEOUT_MS = 15000;
const FAILURES_TO_DISCONNECT = 2;
const REFRESH_MS = 3000;
const REST_PER_WORK = 10; // a slow question is asked less often, so that open pages cannot crowd out scoring

const report = JSON.parse(byId("report").textContent || "null");
let latest = report?.snapshot ?? null;
let failures = 0;

// What each place on the page last asked, and the answer. An answer that is no longer shown is forgotten.
const questions = new Map();

async function getJson(url, options = {}) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return { status: response.status, body: await response.json() };
}

async function send(question) {
  const began = performance.now();
  const ended = hasEnded(latest?.state);
  const fail = (answer) => {
    const hasAnswer = question.answer.data && !question.answer.outdated;
    if (!hasAnswer) question.answer = answer; // a passing failure leaves what is shown as it is
  };
  question.due = Infinity;
  try {
    const { status, body } = await getJson(question.url);
    if (status >= 500) fail({ ...body, status });
    else question.answer = status === 200 ? { data: body } : { ...body, status };
  } catch {
    fail({ error: "wowcast did not answer." });
  }
  const rest = Math.max(ended ? 10 * REFRESH_MS : REFRESH_MS, REST_PER_WORK * (performance.now() - began));
  question.due = performance.now() + rest;
  renderSoon();
}

/**
 * The answer so far: {data}, {error, status} or, while waiting, {}. Until a changed question is answered, its
 * place has the last answer, marked `outdated`.
 */
function ask(place, path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  const url = `api/${path}?${new URLSearchParams(given)}`;
  let question = questions.get(place);
  if (question?.url !== url) {
    const data = question?.answer.data;
    question = { url, answer: data ? { data, outdated: true } : {} };
    questions.set(place, question);
    send(question);
  }
  question.shown = true;
  return question.answer;
}

function forgetUnshownAnswers() {
  for (const [place, question] of questions) {
    if (!question.shown) questions.delete(place);
    question.shown = false;
  }
}

async function poll() {
  try {
    const { status, body } = await getJson("api/snapshot");
    if (status === 401) location.reload(); // the token has changed, and the server will ask for the new one
    if (status !== 200 && body.error !== "Starting") throw new Error(body.error);
    if (!view.paused) latest = status === 200 ? body : null;
    failures = 0;
  } catch {
    failures += 1;
  }
  if (!view.paused && !document.hidden && !failures) {
    for (const question of questions.values()) if (question.due <= performance.now()) send(question);
  }
  setTimeout(poll, document.hidden || hasEnded(latest?.state) ? 5 * POLL_MS : POLL_MS);
  render();
}

function currentState() {
  if (report && latest.state === "live") return "unfinished";
  // A replay that has ended and gone away has nothing more to say, so its page is still the truth.
  if (failures >= FAILURES_TO_DISCONNECT && !hasEnded(latest?.state)) return "disconnected";
  return latest?.state ?? "starting";
}

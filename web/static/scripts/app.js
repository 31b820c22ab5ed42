// Puts the page together, and draws it again when the data or the reader's choices change.

const DETAILS = {
  tweet: ["Tweet", tweetDetail],
  story: ["Story", (id, data) => [storyDetail(id, data), storyLeaders(id)]],
  topic: ["Topic", topicDetail],
  draft: ["Draft", draftDetail],
  account: ["Account", accountDetail],
  group: ["Acting together", groupDetail],
};

const serveAdvice = () => [el("code", "wowcast serve"), " on the results folder has every tweet, with search."];

/** The snapshot, with whether the run has `ended` and the stream time at which it `began`. */
function currentData(state) {
  if (!latest) return null;
  const span = past.span().data;
  const time = latest.time ?? span?.last; // a folder may have a history and no snapshot
  const starts = [span?.first, latest.started].filter((start) => start != null);
  const began = starts.length ? Math.min(...starts) : (latest.series[0]?.time ?? time);
  const counts = latest.time == null && span ? { ...latest.counts, tweets: span.tweets, retweets: span.retweets } : latest.counts;
  return { ...latest, state, time, began, counts, ended: hasEnded(state) };
}

function topBar(data, state) {
  const [tone, name] = view.paused ? ["warn", "Paused"] : STATES[state];
  const time = data?.time;
  return el("header", { id: "top" },
    el("a.brand", { href: "#?", "aria-label": "wowcast: the whole stream" },
      el("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, el("path", { d: "M2 17h5l3-12 4 15 2-6h6" })), el("span", "wowcast")),
    time != null && past.searchable() && searchBox(),
    el("div.tools",
      time != null && !data.ended && el("p.clock", { title: "The stream's own clock" }, clock(time, "second")),
      data && !data.ended && el("button", { type: "button", onClick: () => choose({ paused: !view.paused }) }, view.paused ? "Resume" : "Pause"),
      el(`p.state.${tone}`, { id: "state" }, report && state === "finished" ? "Report" : name)));
}

const masthead = (data) =>
  el("div.masthead", { key: "masthead" },
    el("h1", el("bdi", data.health.source || "Tweets")),
    el("p.run",
      el("span", data.ended ? stretch(data.began, data.time) : `Since ${dated(data.began)}`),
      el("button", { type: "button", onClick: switchZone, title: "Switch between your time zone and UTC" }, zone(data.time))),
    el("p.totals", `${count(data.counts.tweets, "tweet")} · ${count(data.counts.retweets, "retweet")}`),
    mayAsk() && el("a.button.on-screen.try-draft", { href: draftAddress(), title: "See how a tweet would do, without posting it" }, "Try a draft"),
    !report && el("a.button.on-screen", { href: "report.html", download: "report.html", title: "The whole stream so far, in one file" }, "Save report"));

function splash(state) {
  const texts = {
    starting: "Loading the models. The very first run also compiles them, which takes about a minute.",
    disconnected: "wowcast is not answering. The page keeps trying.",
    finished: "The stream ended without a single tweet.",
    stopped: "The run was stopped before its first tweet.",
  };
  return el("section.splash", calm(STATES[state][1], texts[state] ?? "This page fills in when the first one arrives. A large archive is sorted first."));
}

function overview(data) {
  if (isFiltered() && matches().error) return [masthead(data), filterLine(data), queryMistake(matches())];
  const moments = listedMoments(data);
  return [
    masthead(data),
    isFiltered() ? filterLine(data) : headlines(data),
    watchForm(data),
    storyPanel(data, moments.items),
    el("div.columns", { key: "lists" },
      el("div.stack", tweetPanel(data), linkPanel(data)),
      el("div.stack", momentPanel(data, moments), groupPanel(data), watchlistPanel(data))),
    !isFiltered() && el("div.columns.background", { key: "background" },
      el("div.stack", accuracyPanel(data), topicPanel(data)), feedPanel(data)),
    report && el("p.note.colophon", { key: "colophon" }, "This report holds the top of each list. ", serveAdvice()),
  ];
}

const openDetail = () => Object.keys(DETAILS).find((kind) => address[kind] != null);

function detail(data) {
  const kind = data?.time != null && openDetail();
  const [title, show] = DETAILS[kind] ?? [];
  const close = () => go(NO_DETAIL);
  const onCancel = (event) => {
    event.preventDefault();
    close();
  };
  return el("dialog", { id: "detail", "aria-label": title, onCancel, onClick: ({ target }) => target.id === "detail" && close() },
    kind && el("div.sheet", { key: `${kind} ${address[kind]}`, tabindex: -1 },
      el("div.sheet-top", el("p", title), el("button", { type: "button", onClick: close }, "Close")),
      el("div.sheet-body", { "data-width": "detail" }, show(address[kind], data))));
}

/** Opens or closes the dialog to match its content, and starts each new view in it from the top. */
function presentDetail(sheetBefore) {
  const dialog = byId("detail");
  const sheet = dialog.firstElementChild;
  if (!sheet) return dialog.close();
  if (!dialog.open) dialog.showModal();
  if (sheet !== sheetBefore) sheet.focus();
}

function draw() {
  const state = currentState();
  const data = currentData(state);
  const moment = !hasEnded(state) && data?.moments.at(-1);
  const trouble = STATES[state][0] === "bad" && STATES[state][1];
  const sheet = byId("detail")?.firstElementChild;
  document.body.dataset.state = state;
  document.title = [trouble || address.q || (moment && moment.words.slice(0, 3).join(" ")) || data?.health.source, "wowcast"].filter(Boolean).join(" – ");
  preact.render([
    el("div.pinned", topBar(data, state), el("div", { id: "notice", role: "status" }, feedNotice(data, state))),
    el("main", data?.time == null ? splash(state) : overview(data)),
    detail(data),
    el("div.unseen", { "aria-live": "polite" }, moment && `Moment: ${moment.words.join(", ")}`),
  ], byId("page"));
  presentDetail(sheet);
  forgetUnshownAnswers();
  forgetUnshownLists();
}

function render() {
  keepingPlace(() => {
    draw();
    if (!view.printing && measureWidths()) draw();
  });
}

let renderIsDue = false;

/** Answers that come together are drawn together. */
function renderSoon() {
  if (renderIsDue) return;
  renderIsDue = true;
  setTimeout(() => {
    renderIsDue = false;
    render();
  }, 20);
}

function followAddress() {
  const before = address;
  address = readAddress();
  if (report) Object.assign(address, { q: null, from: null, to: null });
  if (address.q !== before.q) Object.assign(view, { draft: address.q ?? "", watching: null, outcome: null });
  if (address.draft && address.draft !== view.triedAt) Object.assign(view, { triedAt: address.draft, author: null, tried: null });
  render();
  if (["q", "from", "to"].some((name) => address[name] !== before[name])) scrollTo(0, 0);
}

function focusSearch(event) {
  if (event.key !== "/" || event.target.id === "query" || event.ctrlKey || event.metaKey || !byId("query") || openDetail()) return;
  event.preventDefault();
  byId("query").select();
  byId("query").focus();
}

for (const type of ["pointermove", "pointerdown", "wheel", "keydown"]) addEventListener(type, noteInput, { passive: true, capture: true });
addEventListener("keydown", focusSearch);
addEventListener("hashchange", followAddress);
addEventListener("resize", renderSoon);
addEventListener("beforeprint", () => choose({ printing: true }));
addEventListener("afterprint", () => choose({ printing: false }));

followAddress();
if (!report) poll();

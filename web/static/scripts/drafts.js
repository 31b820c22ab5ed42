// Trying wordings of a draft on the model. They stay in this page's memory: not in its address, nor in any storage.

const MOST_WORDINGS = 4;
const LONGEST_DRAFT = 10000;
const LIKELY_READERS = 8;
const CLEAR_LEAD = 1.05; // times the next wording's figure, for one to be called the best

const draftAddress = (user = "") => detailAddress("draft", `@${user}`);
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const letterOf = (index) => String.fromCharCode(65 + index);

/** A real tweet carries its author's follower count, so the draft gets the latest that the history has. */
async function predictions(user, texts) {
  const account = await getJson(`api/accounts/${encodeURIComponent(user)}`);
  const body = JSON.stringify({ user, texts, followers: account.body.followers, limit: LIKELY_READERS });
  const answer = await getJson("api/drafts", { method: "POST", body, headers: { "Content-Type": "application/json" } });
  return answer.status === 200 ? { data: answer.body, seen: account.status === 200 } : answer.body;
}

async function tryWordings(user) {
  const wordings = view.wordings.filter((text) => text.trim());
  choose({ wordings, trying: true });
  const answer = await predictions(user, wordings).catch(() => ({ error: "wowcast did not answer." }));
  choose({ tried: { ...answer, user, wordings }, trying: false, shownWording: null });
  document.querySelector(".tried")?.scrollIntoView({ block: "nearest" });
}

function draftForm(user) {
  const { wordings } = view;
  const several = wordings.length > 1;
  const filled = wordings.filter((text) => text.trim()).length;
  const button = (text, onClick, label) => el("button", { key: text, type: "button", onClick, "aria-label": label }, text);
  const onSubmit = (event) => {
    event.preventDefault();
    tryWordings(user.trim());
  };
  const wording = (text, index) => el("div.wording",
    el("label", several ? `Wording ${letterOf(index)}` : "Draft",
      el("textarea", { value: text, rows: 3, maxlength: LONGEST_DRAFT, dir: "auto", autocomplete: "off" },
        { onInput: ({ target }) => choose({ wordings: wordings.with(index, target.value) }) })),
    several && button("Remove", () => choose({ wordings: wordings.toSpliced(index, 1) }), `Remove wording ${letterOf(index)}`));
  return el("form.draft", { key: "form", onSubmit },
    el("label.author", "Posted by",
      el("input", { value: user, required: true, placeholder: "@name", autocomplete: "off", autocapitalize: "off", spellcheck: false },
        { onInput: ({ target }) => choose({ author: target.value }) })),
    wordings.map(wording),
    el("div.buttons",
      el("button.main", { disabled: view.trying || !filled || !user.trim() }, filled > 1 ? "Compare" : "Forecast"),
      wordings.length < MOST_WORDINGS && button("Add a wording", () => choose({ wordings: [...wordings, wordings.at(-1)] }))));
}

/** The place of the one that is clearly ahead, or -1. */
function leaderBy(drafts, measure) {
  const [first, second] = drafts.map(measure).sort((a, b) => b - a);
  return first > CLEAR_LEAD * second ? drafts.findIndex((draft) => measure(draft) === first) : -1;
}

const fine = (value) => (value < 0.01 ? "<0.01" : rough(value));
const change = (times) => (times >= 2 ? `${rough(times)}× as likely` : `${percent(Math.abs(times - 1))} ${times > 1 ? "more" : "less"} likely`);

function draftRow(draft, index, drafts) {
  const leads = (measure, text) => leaderBy(drafts, measure) === index && el("span.tag.rising", text);
  const range = (low, high) => el("span", `likely ${short(low)} to ${short(high)}`);
  return el("li.prediction", { key: index },
    drafts.length > 1 && el("p.byline", el("b", `Wording ${letterOf(index)}`),
      leads((each) => each.forecast, "Highest forecast"), leads((each) => each.expected_retweets, "Best with followers")),
    el("p.text", { dir: "auto" }, draft.text),
    el("div.figures",
      figure(fine(draft.forecast), "retweets in an hour", range(draft.low, draft.high)),
      figure(fine(draft.forecast_24h), "in 24 hours", range(draft.low_24h, draft.high_24h)),
      draft.viral > 0 && figure(chance(draft.p_viral), "chance of going viral", el("span", `${whole(draft.viral)} in an hour`)),
      draft.audience > 0 && figure(fine(draft.expected_retweets), "from known followers", el("span", "at any time")),
      figure(draft.surprise.toFixed(2), el("span", { title: WOWS }, "wows of surprise"),
        el("span", draft.audience > 0 ? `${count(draft.surprised, "follower")} surprised` : "to the stream"))),
    draft.words.length > 0 && note("Its least expected words: ", wordList(draft.words.map((word) => word.text))),
    draft.reasons.map(({ text, times }) => note(`It ${text}, so followers are ${change(times)} to retweet it.`)));
}

function likelyReaders(drafts) {
  const shown = view.shownWording ?? drafts.indexOf(largest(drafts, (each) => each.expected_retweets));
  const tab = (_, index) =>
    el("button", { type: "button", "aria-pressed": index === shown, onClick: () => choose({ shownWording: index }) }, `Wording ${letterOf(index)}`);
  const reason = ({ text, times }) => el("p", sentence(text), el("small", times > 10 ? " over ×10" : ` ×${rough(times)}`));
  const { readers, audience } = drafts[shown];
  return part("Likeliest to retweet it",
    drafts.length > 1 && el("div.buttons", drafts.map(tab)),
    table([
      ["Follower", (each) => handle(each.user, each.user_id), "who"],
      ["Chance, if read", (each) => chance(each.p_retweet), "number narrow"],
      ["What sets them apart", (each) => (each.reasons.length ? each.reasons.map(reason) : "Nothing in particular"), "why"],
    ], readers),
    readers.length < audience && note(`The top ${whole(readers.length)} of ${count(audience, "known follower")}.`),
    note("Each reason multiplies the chance by so much, against an average follower. They are what the model has seen go together, not causes."));
}

function draftAnswer(tried, isCurrent, data) {
  if (tried.error) return el("p.outcome.failed", { role: "alert" }, sentence(tried.error));
  const [{ user, user_id, time, audience, usual }] = tried.data;
  const stranger = !tried.seen && audience === 0 && usual == null;
  return el("div.tried", { key: "answer", class: isCurrent ? "" : "outdated" },
    el("p", { role: "status" }, "As if ", handle(user, user_id), ` had posted at ${when(time, data)}, ${data.ended ? "when the stream ended" : "by the stream's clock"}. `,
      stranger ? "This account has not been seen, so the forecast is for any newcomer. Check the spelling."
        : [`It has ${audience > 0 ? count(audience, "known follower") : "no known followers"}`,
          usual != null && `, and usually gets ${rough(usual)} ${plural(usual, "retweet")} in an hour`, "."]),
    el("ol.rows", tried.data.map(draftRow)),
    tried.data[0].readers.length > 0 && likelyReaders(tried.data));
}

function draftDetail(named, data) {
  if (!mayAsk()) return empty("Drafts need the model, which only the run that makes these results has.");
  const user = view.author ?? named.replace(/^@$/, "");
  const { tried } = view;
  const isCurrent = tried?.user === user.trim() && String(tried.wordings) === String(view.wordings);
  return [
    el("h2.lede", "How would it do?"),
    note("Nothing is posted or stored, and the model learns nothing from it."),
    draftForm(user),
    tried && draftAnswer(tried, isCurrent, data),
  ];
}

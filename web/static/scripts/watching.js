// Making, muting and removing watchlists.

const USUAL_PER_HOUR = 12;
const NAME_LENGTH = 80;

const mayChange = (data) => !report && !data.ended && Boolean(ask("access", "access").data?.may_change);

/** The `outcome` is shown at `place`. Returns whether the server took the change. */
async function changeWatchlist(place, method, name, fields, done) {
  const tell = (text, failed) => choose({ outcome: { place, text, failed }, changing: false });
  choose({ outcome: null, changing: true, removing: null });
  try {
    const options = { method, body: JSON.stringify(fields), headers: { "Content-Type": "application/json" } };
    const { status, body } = await getJson(`api/watchlists/${encodeURIComponent(name)}`, options);
    tell(body.error ?? (body.applied ? done : "The change is queued, and applies when the workers reach it."), status >= 400);
    return status < 400;
  } catch {
    tell("wowcast did not answer, so the change may not have been made.", true);
    return false;
  }
}

const changeOutcome = (place) =>
  view.outcome?.place === place && el(view.outcome.failed ? "p.outcome.failed" : "p.outcome", { key: "outcome", role: "status" }, view.outcome.text);

function watchlistButtons({ name, muted }) {
  const button = (text, onClick) => el("button", { type: "button", onClick, disabled: view.changing, "aria-label": `${text} ${name}` }, text);
  const mute = () => changeWatchlist("panel", "PATCH", name, { muted: !muted }, `${muted ? "Unmuted" : "Muted"} “${name}”.`);
  const remove = () => changeWatchlist("panel", "DELETE", name, undefined, `Removed “${name}”.`);
  return el("div.buttons.on-screen", view.removing === name
    ? [button("Yes, remove", remove), button("Keep", () => choose({ removing: null }))]
    : [button(muted ? "Unmute" : "Mute", mute), button("Remove", () => choose({ removing: name }))]);
}

function watchButton(data) {
  if (address.q == null || matches().error || !mayChange(data)) return null;
  const watching = { query: address.q, name: [...address.q].slice(0, NAME_LENGTH).join(""), perHour: USUAL_PER_HOUR };
  return el("button.on-screen", { type: "button", onClick: () => choose({ watching, outcome: null }) }, "Watch this search");
}

function watchPreview(answer) {
  if (!answer.data || answer.outdated) return awaiting(answer);
  const { seconds, tweets, alerts, tweets_per_hour, alerts_per_hour } = answer.data;
  return [
    el("div.preview",
      figure(rough(tweets_per_hour), "tweets an hour", el("small", `${whole(tweets)} in all`)),
      figure(rough(alerts_per_hour), "alerts an hour to choose from", el("small", `${whole(alerts)} in all`))),
    note(`Averages over the ${duration(seconds)} in the history. The alerts are those of the whole stream whose tweet matches. `,
      "This is not how many notifications it would have had: a watchlist also finds what is viral among its own tweets, and keeps to its budget."),
  ];
}

function watchForm(data) {
  const { watching } = view;
  if (!watching || watching.query !== address.q || !mayChange(data)) return changeOutcome(`search ${address.q}`);
  const preview = ask("preview", "preview", { q: watching.query });
  const name = watching.name.trim();
  const taken = data.watchlists.some((each) => each.name === name);
  const field = (key) => ({ value: watching[key], required: true, onInput: ({ target }) => choose({ watching: { ...watching, [key]: target.value } }) });
  const onSubmit = async (event) => {
    event.preventDefault();
    const fields = { query: watching.query, per_hour: Number(watching.perHour) };
    if (await changeWatchlist(`search ${watching.query}`, "PUT", name, fields, `Watching this search as “${name}”.`)) choose({ watching: null });
  };
  return panel("watch", "Watch this search", null,
    el("div", watchPreview(preview)),
    el("form", { onSubmit },
      el("label", "Name", el("input", field("name"), { maxlength: NAME_LENGTH, dir: "auto" })),
      el("label", "Most notifications an hour", el("input", field("perHour"), { type: "number", min: 1, max: 600 })),
      el("button", { disabled: view.changing || !name || preview.status === 400 }, taken ? "Replace the watchlist of that name" : "Save"),
      el("button", { type: "button", onClick: () => choose({ watching: null, outcome: null }) }, "Cancel")),
    changeOutcome(`search ${watching.query}`),
    note("Its notifications show on this page and in Prometheus. Addresses for chat or mail go in the ", el("code", "--watchlists"), " file."));
}

// Groups of accounts that acted together, with the evidence. The page says what they did, and not what they are.

const FIRST_GROUPS = 3;
const IDS_IN_A_QUERY = 25; // a query's length is limited, and Bluesky's ids are long
const GROUP_CAUTION = "More alike than chance and popularity explain. That says nothing of who they are, or why.";

const groupQuery = (ids) => ids.map((id) => term("id", id)).join(" OR ");

/** Under a search, a group is listed if its example tweet matches. */
function listedGroups(data) {
  const groups = data.groups.filter((group) => group.end >= (address.from ?? -Infinity) && group.time < (address.to ?? Infinity));
  if (address.q == null) return groups;
  const ids = groups.map((group) => group.tweet_id).filter(Boolean);
  const found = [];
  for (let start = 0; start < ids.length; start += IDS_IN_A_QUERY) {
    const q = `(${address.q}) (${groupQuery(ids.slice(start, start + IDS_IN_A_QUERY))})`;
    found.push(...(past.search(`groups ${start}`, { q, limit: IDS_IN_A_QUERY }).data?.tweets ?? []));
  }
  return groups.filter((group) => found.some((tweet) => tweet.id === group.tweet_id));
}

const groupRow = (group, data) =>
  el("li.group", opens("group", group.id),
    el("h3", el("a.title", { href: detailAddress("group", group.id) }, group.evidence)),
    el("div.quote", tweetText(group.text)),
    el("p.byline", el("span", `last at ${when(group.end, data)}`)));

function groupPanel(data) {
  const items = listedGroups(data);
  const rows = rowsOf("groups", FIRST_GROUPS);
  const total = isFiltered() ? items.length : Math.max(data.groups_total, items.length);
  const nothing = isFiltered() ? "No group's example matches." : data.ended ? "No group was found." : "No group has been found so far.";
  return panel("groups", "Acting together", null,
    note("Accounts that retweeted, pasted or linked the same things. ", GROUP_CAUTION),
    items.length ? steadyList("groups", { question: JSON.stringify(filter()), items, rows }, data, (group) => groupRow(group, data)) : empty(nothing),
    listEnd("groups", { first: FIRST_GROUPS, rows, listed: items.length, total, noun: "group", order: "largest" }));
}

function groupDetail(id, data) {
  const group = data.groups.find((each) => each.id === id);
  if (!group) return empty("This group is not among the largest. groups.csv has every group's members.");
  const found = group.tweet_ids.length > 0 && past.search(id, { q: groupQuery(group.tweet_ids), sort: "earliest", limit: group.tweet_ids.length }).data;
  return [
    el("h2.lede", group.evidence),
    note(GROUP_CAUTION),
    el("p.byline", stretch(group.time, group.end)),
    part("Examples", found?.tweets?.length
      ? briefTweets("group-tweets", found.tweets.map((row) => fromHistory(row, data)), data)
      : [el("p.byline", handle(group.user)), tweetText(group.text)]),
    group.links.length > 0 && part("Links", el("ol.rows", group.links.map((link) => linkRow({ link })))),
    part("Accounts",
      el("p.chips", group.users.map((user) => el("span.chip", handle(user)))),
      group.users.length < group.accounts && note(`${whole(group.users.length)} of ${whole(group.accounts)}. groups.csv has them all.`)),
  ];
}

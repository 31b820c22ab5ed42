// The picture of a cascade: time runs to the right, and each account hangs from the one it probably had the tweet from.

const NAMED_NODES = 6;
const CROWDED_NODES = 100; // past which edges are drawn fainter

const INFERENCES = {
  retweeted_before: "inferred: had retweeted that account before",
  audience: "inferred: the largest recent audience",
  author: "inferred: nothing better is known than the author",
};

/** Each node's row, so that every branch has rows of its own, and how many nodes descend from it. */
function layOutTree(nodes) {
  const children = nodes.map(() => []);
  nodes.forEach((node, index) => children[node.parent]?.push(index));
  const rows = [];
  const descendants = [];
  let next = 0;
  const place = (index) => {
    rows[index] = next++;
    children[index].forEach(place);
    descendants[index] = next - rows[index] - 1;
  };
  place(0);
  return { rows, descendants };
}

/** Names for the nodes that passed the tweet on most, as far as they do not overlap. */
function nodeNames(points, width) {
  const taken = [];
  const ranked = points.filter(({ node }) => node.user)
    .sort((a, b) => b.descendants - a.descendants || (b.node.followers ?? 0) - (a.node.followers ?? 0));
  return ranked.slice(0, NAMED_NODES).map(({ node, x, y, radius }) => {
    const name = shortened(`@${node.user}`, 20);
    const length = textWidth(name);
    const left = x + radius + length < width ? x + radius + 3 : x - radius - 3 - length;
    if (taken.some((other) => Math.abs(other.y - y) < 13 && left < other.right && left + length > other.left)) return null;
    taken.push({ left, right: left + length, y });
    return el("text.name", { x: left, y: y - 4 }, name);
  });
}

function cascadeChart(nodes, data, width) {
  const { rows, descendants } = layOutTree(nodes);
  const height = clamp(nodes.length * 14, 60, 300);
  // A tweet that is older than the stream stands at the left edge: the time before that was not observed.
  const times = nodes.map((node) => node.time).filter((time) => time != null && time >= data.began);
  const from = times.length ? Math.min(...times) : data.began;
  const to = Math.max(from + 60, ...times);
  const x = scale(from, to, AXIS_WIDTH, width - 10);
  const y = scale(1, nodes.length - 1, 42, height + 8);
  const mostFollowers = Math.max(1, ...nodes.map((node) => node.followers ?? 0));
  const points = nodes.map((node, index) => ({
    node,
    descendants: descendants[index],
    x: node.time >= from ? x(node.time) : 10,
    y: index === 0 ? 18 : y(rows[index]),
    radius: Math.max(index === 0 ? 5 : node.inferred ? 2 : 3.5, 9 * Math.sqrt((node.followers ?? 0) / mostFollowers)),
  }));
  const edge = (point) => {
    const parent = points[point.node.parent];
    return el(point.node.inferred ? "path.edge.inferred" : "path.edge",
      { d: `M${parent.x} ${parent.y}Q${parent.x} ${point.y} ${point.x} ${point.y}` });
  };
  const describe = (node) => [
    node.user ? `@${node.user}` : "Unknown account",
    node.followers != null && count(node.followers, "follower"),
    node.time != null && `${node.kind} at ${when(node.time, data, "second")}`,
    node.inferred && INFERENCES[node.basis],
  ].filter(Boolean).join(", ");
  return chart(width, height + 36, `A tree of ${count(nodes.length - 1, "account")} that passed the tweet on`, { class: nodes.length > CROWDED_NODES ? "cascade crowded" : "cascade" },
    points.slice(1).map(edge),
    points.toSorted((a, b) => a.radius - b.radius).map((point) => el("circle.node", { class: `by-${point.node.kind}`, cx: point.x, cy: point.y, r: point.radius },
      el("title", describe(point.node)))),
    nodeNames(points, width),
    timeAxis(from, to, x, height + 33));
}

function cascadePart(id, data, width) {
  const answer = past.cascade(id);
  const { nodes, total } = answer.data ?? {};
  if (!nodes && !report) return part("How it spread", awaiting(answer));
  if (!(nodes?.length > 1)) return null;
  const has = (kind) => nodes.some((node) => node.kind === kind);
  return part("How it spread",
    note("A network does not say whom a retweet came through, so dashed lines are inferred from earlier retweets and follower counts. ",
      "Larger dots have more followers. ",
      total > nodes.length - 1 && `Drawn are the first and the largest: ${whole(nodes.length - 1)} of ${whole(total)}.`),
    cascadeChart(nodes, data, width),
    legend({
      "dot.by-tweet": "the tweet",
      "dot.by-retweet": has("retweet") && "retweet",
      "dot.by-quote": has("quote") && "quote",
      "dot.by-reply": has("reply") && "reply",
      observed: nodes.slice(1).some((node) => !node.inferred) && "observed",
      forecast: nodes.some((node) => node.inferred) && "inferred",
    }));
}

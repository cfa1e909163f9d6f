// Chooses a node's neighbours and puts them in rows: its sources above it, its users below.

const MOST_IN_A_ROW = 100; // once the row is unfolded; the details list the rest

// Each row is {level, boxes, hidden}, and each edge {from, to, type} with `from` one level above `to`.
function neighbourhood(centre, path, { room, depth, unfolded }) {
  const levels = new Map([[centre, 0]]);
  const rows = [{ level: 0, boxes: [centre], hidden: 0 }];
  const edges = [];
  const inner = { "-1": [centre], 1: [centre] };
  for (let distance = 1; distance <= depth; distance++) {
    for (const direction of [-1, 1]) {
      const level = distance * direction;
      const links = inner[direction].flatMap((node) => linksOf(node, direction));
      const others = [...new Set(links.map((link) => link.other))].filter(
        (node) => !levels.has(node) && (distance === 1 || node.op !== "Const" || path.has(node)),
      );
      const boxes = mostTelling(others, unfolded.has(level) ? MOST_IN_A_ROW : room, path);
      for (const node of boxes) levels.set(node, level);
      for (const link of links) if (levels.get(link.other) === level) edges.push(link);
      if (boxes.length) rows.push({ level, boxes, hidden: others.length - boxes.length });
      // The drawing shows the first node beyond a function's border, and no more.
      inner[direction] = boxes.filter((node) => node.context === centre.context);
    }
  }
  return { rows: rows.sort((a, b) => a.level - b.level), edges };
}

function linksOf(node, direction) {
  return direction < 0
    ? sourcesOf(node).map((source) => ({ other: source.node, from: source.node, to: node, type: typeOf(source) }))
    : usersOf(node).map((user) => ({ other: user.node, from: node, to: user.node, type: node.outputs[user.output] }));
}

// In their own order. Where they don't all fit, one place is left for the box that stands for the others.
function mostTelling(candidates, room, path) {
  if (candidates.length <= room) return candidates;
  const rank = (node) => (path.has(node) ? 0 : node.minor ? 3 : node.outputs[0]?.edge.startsWith("[]") ? 2 : 1);
  const kept = new Set([...candidates].sort((a, b) => rank(a) - rank(b)).slice(0, room - 1));
  return candidates.filter((node) => kept.has(node));
}

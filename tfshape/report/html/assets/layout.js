// Lays a small directed graph out in rows, so that its edges point down and pass between the boxes.

const LANE_WIDTH = 10; // of an edge that crosses a row

// `size` is {width, height, gapX, gapY, margin}. Each route is the points of one edge; a loop's back edge goes up.
function layered(boxes, edges, size) {
  const forward = withoutCycles(boxes, edges);
  const ranks = ranksOf(forward);
  const rows = [];
  const above = new Map(); // what each box or lane hangs from
  const place = (item, rank) => {
    (rows[rank] ??= []).push(item);
    above.set(item, []);
    return item;
  };
  for (const box of boxes) place(box, ranks.get(box));
  const lanes = new Map(); // by source and rank: the long edges of one box share theirs
  const chains = edges.map((edge) => {
    const [top, bottom] = forward.backEdges.has(edge) ? [edge.to, edge.from] : [edge.from, edge.to];
    if (!lanes.has(top)) lanes.set(top, []);
    const chain = [top];
    for (let rank = ranks.get(top) + 1; rank < ranks.get(bottom); rank++) {
      chain.push((lanes.get(top)[rank] ??= place({ isLane: true }, rank)));
    }
    chain.push(bottom);
    chain.slice(1).forEach((item, position) => above.get(item).push(chain[position]));
    return chain;
  });

  const widthOf = (item) => (item.isLane ? LANE_WIDTH : size.width);
  const rowWidth = (row) => row.reduce((sum, item) => sum + widthOf(item) + size.gapX, -size.gapX);
  const filledRows = rows.filter(Boolean);
  const width = filledRows.reduce((most, row) => Math.max(most, rowWidth(row)), 0) + 2 * size.margin;
  const places = new Map();
  const middle = (item) => places.get(item).x + widthOf(item) / 2;
  filledRows.forEach((row, line) => {
    // Under the mean of its sources. One without any stays behind its neighbour.
    let last = 0;
    const mean = (sources) => sources.reduce((sum, source) => sum + middle(source), 0) / sources.length;
    const hung = (item) => above.get(item).filter((source) => places.has(source));
    const keys = new Map(row.map((item) => [item, (last = hung(item).length ? mean(hung(item)) : last)]));
    let x = (width - rowWidth(row)) / 2;
    for (const item of row.sort((a, b) => keys.get(a) - keys.get(b))) {
      places.set(item, { x, y: size.margin + line * (size.height + size.gapY) });
      x += widthOf(item) + size.gapX;
    }
  });
  const routes = chains.map((chain, position) => ({
    isBack: forward.backEdges.has(edges[position]),
    points: chain.map((item) => ({ x: middle(item), y: places.get(item).y })),
  }));
  const height = filledRows.length * (size.height + size.gapY) - size.gapY + 2 * size.margin;
  return { places, routes, width, height };
}

// The boxes with each after its sources, their users, and the edges that had to be turned round for that.
function withoutCycles(boxes, edges) {
  const incoming = new Map(boxes.map((box) => [box, []]));
  for (const edge of edges) incoming.get(edge.to).push(edge);
  const [order, backEdges, finished] = [[], new Set(), new Map()];
  for (const root of boxes) {
    const stack = finished.has(root) ? [] : [[root, incoming.get(root).values()]];
    if (stack.length) finished.set(root, false);
    while (stack.length) {
      const [box, pending] = stack.at(-1);
      const edge = pending.next().value;
      if (!edge) {
        finished.set(box, true);
        order.push(stack.pop()[0]);
      } else if (!finished.has(edge.from)) {
        finished.set(edge.from, false);
        stack.push([edge.from, incoming.get(edge.from).values()]);
      } else if (!finished.get(edge.from)) backEdges.add(edge);
    }
  }
  const users = new Map(boxes.map((box) => [box, new Set()]));
  for (const edge of edges) {
    const [top, bottom] = backEdges.has(edge) ? [edge.to, edge.from] : [edge.from, edge.to];
    if (top !== bottom) users.get(top).add(bottom);
  }
  return { order, users, backEdges };
}

// Each box lies below all its sources. One that has no more sources than users then sinks to just above them.
function ranksOf({ order, users }) {
  const ranks = new Map(order.map((box) => [box, 0]));
  const sources = new Map(order.map((box) => [box, 0]));
  for (const box of order) {
    for (const user of users.get(box)) {
      ranks.set(user, Math.max(ranks.get(user), ranks.get(box) + 1));
      sources.set(user, sources.get(user) + 1);
    }
  }
  for (const box of [...order].reverse()) {
    const below = [...users.get(box)].map((user) => ranks.get(user));
    if (below.length && sources.get(box) <= below.length) ranks.set(box, below.reduce((a, b) => Math.min(a, b)) - 1);
  }
  return ranks;
}

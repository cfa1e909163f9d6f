// Chooses the nodes that are drawn around the selected one: its sources above it, its users below.

const UNFOLD_STEP = 100; // boxes that one click on "N more" adds to a row

// Returns the boxes, a fold {level, hidden, anchor} for each crowded row, and every edge {from, to, type} between boxes.
function neighbourhood(centre, path, { room, depth, unfolded }) {
  const boxes = new Set([centre]);
  const folds = [];
  const inner = { "-1": [centre], 1: [centre] };
  for (let distance = 1; distance <= depth; distance++) {
    for (const direction of [-1, 1]) {
      const level = distance * direction;
      const anchors = new Map(); // each candidate, with the box that leads to it
      for (const node of inner[direction]) {
        for (const { node: other } of direction < 0 ? sourcesOf(node) : usersOf(node)) {
          const isWorthABox = distance === 1 || other.op !== "Const" || path.has(other);
          if (isWorthABox && !boxes.has(other) && !anchors.has(other)) anchors.set(other, node);
        }
      }
      const kept = mostTelling([...anchors.keys()], room + (unfolded.get(level) ?? 0), path);
      for (const node of kept) boxes.add(node);
      const hidden = [...anchors.keys()].filter((node) => !boxes.has(node));
      if (hidden.length) folds.push({ level, hidden: hidden.length, anchor: anchors.get(hidden[0]) });
      // The drawing shows the first node beyond a function's border, and no more.
      inner[direction] = kept.filter((node) => node.context === centre.context);
    }
  }
  return { boxes: [...boxes], folds, edges: edgesAmong(boxes, centre.context) };
}

function edgesAmong(boxes, context) {
  const edges = [];
  for (const node of boxes) {
    for (const source of sourcesOf(node)) {
      if (boxes.has(source.node)) edges.push({ from: source.node, to: node, type: typeOf(source) });
    }
    const call = node.context === context && callerOf(context);
    for (const { output } of call && boxes.has(call.node) ? node.returns : []) {
      edges.push({ from: node, to: call.node, type: node.outputs[output] });
    }
  }
  return edges;
}

// In their own order. Where they don't all fit, one place is left for the box that stands for the others.
function mostTelling(candidates, room, path) {
  if (candidates.length <= room) return candidates;
  const carriers = dataCarriers();
  const isScalar = (node) => node.outputs[0]?.edge.startsWith("[]");
  const rank = (node) => (path.has(node) ? 0 : carriers.has(node) ? 1 : node.minor ? 4 : isScalar(node) ? 3 : 2);
  const kept = new Set([...candidates].sort((a, b) => rank(a) - rank(b)).slice(0, room - 1));
  return candidates.filter((node) => kept.has(node));
}

// The nodes that the inputs' elements reach, as against those that only their shapes do.
let carriers = null;
function dataCarriers() {
  if (carriers) return carriers;
  const ends = data.signatures.flatMap((signature) => signature.inputs).map((end) => tensorOf(end.tensor)?.node);
  carriers = new Set(ends.filter(Boolean));
  for (const node of carriers) {
    for (const { node: user } of node.users) {
      if (!/^(ShapeN?|Size|Rank|ZerosLike|OnesLike)$/.test(user.op)) carriers.add(user);
      for (const call of user.calls.filter((call) => call.role !== "function")) {
        user.inputs.slice(call.firstArgument).forEach((input, position) => {
          if (input?.node === node && position < call.context.arguments) carriers.add(call.context.nodes[position]);
        });
      }
    }
  }
  return carriers;
}

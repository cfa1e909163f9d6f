// Draws the layers that lie in one layer, or the nodes of a layer that has none, with each one's cost as colour.

const LAYER_BOX = { ...BOX, height: 52 };
const MOST_NODES = 300; // of one layer in the drawing; the table has them all

const layersByPath = new Map();
const overviews = data.overviews.map(({ layers, edges }) => {
  for (const layer of layers) {
    Object.assign(layer, { parent: layers[layer.parent], children: [], nodes: layer.nodes.map((id) => nodes[id]) });
    layer.parent?.children.push(layer);
    layer.root = layers[0];
    layer.path = layer.parent ? `${layer.parent.path}/${layer.name}` : layer.name;
    while (layersByPath.has(layer.path)) layer.path += "'";
    layersByPath.set(layer.path, layer);
  }
  layers[0].edges = edges.map(([from, to, type]) => ({ from: layers[from], to: layers[to], type: data.types[type] }));
  return layers[0];
});

const nodesOf = (layer) => (layer.children.length ? layer.children.flatMap(nodesOf) : layer.nodes);

// The layers around a layer, outermost first, and the layer itself.
const layersTo = (layer) => (layer ? [...layersTo(layer.parent), layer] : []);

class Overview {
  constructor(view) {
    this.view = view;
    this.canvas = byId("canvas");
  }

  paint() {
    const { layer } = this.view;
    const { boxes, edges } = layer.children.length ? layerGraph(layer) : nodeGraph(layer);
    const size = layer.children.length ? LAYER_BOX : BOX;
    const layout = layered(boxes, edges, size);
    const dearest = layer.children.reduce((most, child) => Math.max(most, child.share), 0);
    const box = (each) => {
      const place = layout.places.get(each);
      if (each.context) return this.view.drawing.box(each, place);
      return each.root ? this.box(each, place, dearest) : border(each, place);
    };
    const wires = layout.routes.map((route) => wire(route, "", size));
    redraw(byId("drawing"), layout, wires, labels(edges, layout.places, size), boxes.map(box));
    this.canvas.scrollTo((layout.width - this.canvas.clientWidth) / 2, 0);
  }

  box(layer, place, dearest) {
    const { width, height } = LAYER_BOX;
    const severity = nodesOf(layer).reduce((found, node) => found ?? this.view.severities.get(node), undefined);
    const figures = [layer.parameters !== "0" && `${layer.parameters} par.`, layer.share > 0 && percent(layer.share)];
    return button(`box layer ${severity ?? ""}`, `layer ${layer.path}`, place, () => this.view.open(layer), [
      svg("title", {}, `${layer.name}\n${layer.kind}\n${layer.parameters} parameters\n${layer.macs} multiply-adds`),
      svg("rect", { width, height, rx: 6 }),
      svg("path", { class: "cost", d: `M1 1h${width - 2}v${height - 2}H1z`, opacity: dearest && layer.share / dearest }),
      svg("text", { class: "op", x: 8, y: 15 }, keepEnd(layer.name, NAME_LETTERS - 2)),
      svg("text", { class: "name", x: 8, y: 30 }, keepStart(layer.kind, NAME_LETTERS)),
      svg("text", { class: "figures", x: 8, y: 44 }, keepStart(figures.filter(Boolean).join(", "), NAME_LETTERS)),
    ]);
  }
}

const percent = (share) => `${share < 0.001 ? "<0.1" : (100 * share).toFixed(1)}%`;

// Stands for all that lies before or behind the open layer.
const border = ({ name }, { x, y }) =>
  svg(
    "g",
    { class: "fold", transform: `translate(${x} ${y})` },
    svg("rect", { width: LAYER_BOX.width, height: LAYER_BOX.height, rx: LAYER_BOX.height / 2 }),
    svg("text", { x: LAYER_BOX.width / 2, y: LAYER_BOX.height / 2 + 4 }, name),
  );

// The edges are known between the innermost layers, and are lifted to the children of the open one.
function layerGraph(layer) {
  const depth = layersTo(layer).length;
  const childAt = (inner) => (layersTo(inner)[depth - 1] === layer ? layersTo(inner)[depth] : undefined);
  const [inputs, outputs] = [{ name: "inputs" }, { name: "outputs" }];
  const edges = layer.root.edges
    .map(({ from, to, type }) => ({ from: childAt(from) ?? inputs, to: childAt(to) ?? outputs, type }))
    .filter(({ from, to }) => from !== to && (from !== inputs || to !== outputs));
  const isUsed = (end) => edges.some(({ from, to }) => from === end || to === end);
  return { boxes: [...[inputs].filter(isUsed), ...layer.children, ...[outputs].filter(isUsed)], edges };
}

function nodeGraph(layer) {
  const telling = layer.nodes.filter((node) => !node.minor);
  const boxes = new Set((telling.length ? telling : layer.nodes).slice(0, MOST_NODES));
  const edges = [...boxes].flatMap((node) =>
    sourcesOf(node)
      .map((source) => (isArgument(source.node) ? (sourcesOf(source.node)[0] ?? source) : source))
      .filter((source) => boxes.has(source.node))
      .map((source) => ({ from: source.node, to: node, type: typeOf(source) })),
  );
  return { boxes: [...boxes], edges };
}

function showLayer(view) {
  const { layer } = view;
  const opener = (other) => html("button", { class: "link", click: () => view.open(other) }, other.name);
  const steps = layersTo(layer.parent).map((outer) => [opener(outer), span("faint", ">")]);
  refill(byId("trail"), steps, html("strong", {}, layer.name));
  const others = layer.parent ? [] : overviews.filter((other) => other !== layer);
  refill(
    byId("details"),
    html("h3", {}, layer.name, " ", span("faint", layer.parent && layer.kind)),
    line("weights", layer.parameters, " parameters"),
    line("cost", layer.macs, " multiply-adds", layer.parent && layer.share > 0 && `, ${percent(layer.share)} of the whole`),
    batched(layer.outputs, (type, index) => line(index ? "" : "out", fullType(data.types[type]))),
    batched(others, (other, index) => line(index ? "" : "see also", opener(other))),
    line("", span("faint", `A click opens a ${layer.children.length ? "layer. The darker, the more it costs." : "node."}`)),
  );
}

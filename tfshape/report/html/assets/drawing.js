// Draws the selected node's neighbourhood, with the shapes on its edges.

const BOX = { width: 172, height: 38, gapX: 12, gapY: 52, margin: 12 };
const LABEL = { letters: 27, letterWidth: 6.35, lineHeight: 13 };
const NAME_LETTERS = 25;
const DEPTH = 2;

class Drawing {
  unfolded = new Set(); // the levels that show all their nodes

  constructor(view) {
    this.view = view;
    this.canvas = byId("canvas");
    new ResizeObserver(() => this.paint()).observe(byId("view"));
  }

  paint() {
    const { node: centre, path } = this.view;
    if (!centre) return;
    const pitch = { x: BOX.width + BOX.gapX, y: BOX.height + BOX.gapY };
    const room = Math.max(Math.floor((this.canvas.clientWidth - 2 * BOX.margin + BOX.gapX) / pitch.x), 2);
    const { rows, edges } = neighbourhood(centre, path, { room, depth: DEPTH, unfolded: this.unfolded });
    const rowWidth = (row) => (row.boxes.length + (row.hidden ? 1 : 0)) * pitch.x - BOX.gapX;
    const width = Math.max(...rows.map(rowWidth)) + 2 * BOX.margin;
    const height = rows.length * pitch.y - BOX.gapY + 2 * BOX.margin;

    const places = new Map();
    const boxes = rows.map((row, line) => {
      const place = (column) => ({ x: (width - rowWidth(row)) / 2 + column * pitch.x, y: BOX.margin + line * pitch.y });
      row.boxes.forEach((node, column) => places.set(node, place(column)));
      return [
        row.boxes.map((node) => this.box(node, places.get(node))),
        row.hidden && this.fold(row, place(row.boxes.length)),
      ];
    });
    const picture = filled(byId("drawing"), { width, height }, []);
    refill(
      picture,
      edges.map((edge) => this.edge(edge, places)),
      labels(edges, places),
      boxes,
    );
    const { x, y } = places.get(centre);
    this.canvas.scrollTo(
      x + (BOX.width - this.canvas.clientWidth) / 2,
      y + (BOX.height - this.canvas.clientHeight) / 2,
    );
  }

  box(node, place) {
    const { view } = this;
    const isOutside = node.context !== view.node.context;
    const entrance =
      node.calls.find((call) => call.role === "body") ?? node.calls.find((call) => !call.dead) ?? node.calls[0];
    const box = button(`box ${view.marksOf(node)} ${classes({ outside: isOutside })}`, place, () => view.select(node), [
      svg("title", {}, `${node.name}\n${node.op}${isOutside ? `\nin ${node.context.title}` : ""}`),
      svg("rect", { width: BOX.width, height: BOX.height, rx: 6 }),
      svg("text", { class: "op", x: 8, y: 15 }, keepStart(node.op, entrance ? NAME_LETTERS - 6 : NAME_LETTERS - 2)),
      svg("text", { class: "name", x: 8, y: 30 }, keepEnd(node.name, NAME_LETTERS)),
    ]);
    if (!entrance || isOutside) return box;
    const door = button("door", { x: place.x + BOX.width - 21, y: place.y + 3 }, () => view.enter(entrance), [
      svg("title", {}, `Step into ${entrance.context.title}`),
      svg("rect", { width: 18, height: 16, rx: 4 }),
      svg("path", { d: "M5 3.5v6h8m-3 -3l3 3l-3 3" }),
    ]);
    return [box, door];
  }

  fold(row, place) {
    const unfold = () => {
      this.unfolded.add(row.level);
      this.paint();
    };
    return button("box fold", place, unfold, [
      svg("rect", { width: BOX.width, height: BOX.height, rx: 6 }),
      svg("text", { x: BOX.width / 2, y: 23 }, `${row.hidden.toLocaleString("en")} more`),
    ]);
  }

  edge({ from, to, other }, places) {
    const [start, end] = [places.get(from), places.get(to)];
    // Edges fan out at their inner end. The outer one stays in the middle, under its label.
    const lean = (far, near) => Math.max(Math.min((far.x - near.x) / 6, BOX.width / 2 - 12), 12 - BOX.width / 2);
    const [x1, y1] = [start.x + BOX.width / 2 + (other === from ? 0 : lean(end, start)), start.y + BOX.height];
    const [x2, y2] = [end.x + BOX.width / 2 + (other === to ? 0 : lean(start, end)), end.y];
    const bend = y1 + BOX.gapY / 2;
    const { path } = this.view;
    const kind = classes({ edge: true, path: path.has(from) && path.has(to), outside: from.context !== to.context });
    return svg(
      "g",
      { class: kind },
      svg("path", { class: "wire", d: `M${x1} ${y1}C${x1} ${bend} ${x2} ${bend} ${x2} ${y2 - 6}` }),
      svg("path", { d: `M${x2} ${y2}l-3.5 -7h7z` }),
    );
  }
}

function button(kind, { x, y }, act, children) {
  const keydown = (event) => event.key === "Enter" && act();
  return svg(
    "g",
    { class: kind, transform: `translate(${x} ${y})`, role: "button", tabindex: 0, click: act, keydown },
    children,
  );
}

// A label sits at its edge's outer end, where each box has room for its own.
function labels(edges, places) {
  return [...new Set(edges.map((edge) => edge.other))].map((node) => {
    const own = edges.filter((edge) => edge.other === node);
    const types = [...new Set(own.map((edge) => edge.type))];
    const texts = [...new Set(types.map((type) => type.edge))];
    const lines = (
      texts.length > 1 ? [texts[0], texts.length > 2 ? `and ${texts.length - 1} more` : texts[1]] : twoLines(texts[0])
    ).map((line) => keepStart(line, LABEL.letters));
    const [width, height] = [
      Math.max(...lines.map((line) => line.length)) * LABEL.letterWidth + 6,
      lines.length * LABEL.lineHeight + 2,
    ];
    const { x, y } = places.get(node);
    const top = own[0].from === node ? y + BOX.height + 4 : y - height - 10;
    const kind = classes({ label: true, open: types[0].open });
    return svg(
      "g",
      { class: kind, transform: `translate(${x + BOX.width / 2} ${top})` },
      svg("title", {}, types.map((type) => `${type.text} ${type.data}`).join("\n")),
      svg("rect", { x: -width / 2, width, height, rx: 3 }),
      lines.map((line, number) => svg("text", { y: (number + 1) * LABEL.lineHeight - 2 }, line)),
    );
  });
}

function twoLines(text) {
  if (text.length <= LABEL.letters) return [text];
  const cuts = [" of ", " = ", " "].map((mark) => text.lastIndexOf(mark, LABEL.letters));
  const cut = cuts.find((position) => position > 0) ?? LABEL.letters;
  return [text.slice(0, cut), text.slice(cut).trim()];
}

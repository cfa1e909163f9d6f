// The parts that both drawings are made of: buttons, wires, and the labels on them.

const BOX = { width: 172, height: 38, gapX: 12, gapY: 52, margin: 12 };
const LABEL = { letters: 27, letterWidth: 6.35, lineHeight: 13 };
const NAME_LETTERS = 25;

// `key` finds the button again once the picture is drawn anew, so that it keeps the focus.
function button(kind, key, { x, y }, act, children) {
  const keydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    act();
  };
  const attributes = { class: kind, transform: `translate(${x} ${y})`, role: "button", tabindex: 0, "data-key": key };
  return svg("g", { ...attributes, click: act, keydown }, children);
}

function redraw(picture, { width, height }, ...children) {
  const focused = picture.contains(document.activeElement) && document.activeElement.dataset.key;
  refill(filled(picture, { width, height }, []), children);
  if (!focused) return;
  const same = [...picture.querySelectorAll("[data-key]")].find((each) => each.dataset.key === focused);
  (same ?? picture.querySelector(".selected") ?? picture.querySelector(".box"))?.focus({ preventScroll: true });
}

// From the bottom of the first box, down the lanes, to the top of the last.
function wire({ points, isBack }, kind, size = BOX) {
  const [start, end] = [points[0], points.at(-1)];
  const lean = Math.max(Math.min((points.at(-2).x - end.x) / 6, size.width / 2 - 12), 12 - size.width / 2);
  let [x, y] = [start.x + (isBack ? size.width / 3 : 0), start.y + size.height];
  const tip = isBack ? `M${x} ${y}l-3.5 7h7z` : `M${end.x + lean} ${end.y}l-3.5 -7h7z`;
  let course = `M${x} ${y}`;
  for (const point of points.slice(1)) {
    const [nextX, bend] = [point === end ? end.x + lean : point.x, point.y - size.gapY / 3];
    course += `C${x} ${bend} ${nextX} ${bend} ${nextX} ${point.y - (point === end && !isBack ? 6 : 0)}`;
    if (point !== end) course += `v${size.height}`;
    x = nextX;
  }
  return svg("g", { class: `edge ${kind}` }, svg("path", { class: "wire", d: course }), svg("path", { d: tip }));
}

// What a box hands on, right below it, where each box has room for its own label.
function label(types, { x, y }, size = BOX) {
  const texts = [...new Set(types.map((type) => type.edge))];
  const others = texts.length > 2 ? `and ${texts.length - 1} more` : texts[1];
  const lines = (others ? [texts[0], others] : twoLines(texts[0])).map((line) => keepStart(line, LABEL.letters));
  const width = Math.max(...lines.map((line) => line.length)) * LABEL.letterWidth + 6;
  return svg(
    "g",
    { class: classes({ label: true, open: types[0].open }), transform: `translate(${x + size.width / 2} ${y + size.height + 4})` },
    svg("title", {}, [...new Set(types)].map((type) => `${type.text} ${type.data}`).join("\n")),
    svg("rect", { x: -width / 2, width, height: lines.length * LABEL.lineHeight + 2, rx: 3 }),
    lines.map((line, number) => svg("text", { y: (number + 1) * LABEL.lineHeight - 2 }, line)),
  );
}

function twoLines(text) {
  if (text.length <= LABEL.letters) return [text];
  const cuts = [" of ", " = ", " "].map((mark) => text.lastIndexOf(mark, LABEL.letters));
  const cut = cuts.find((position) => position > 0) ?? LABEL.letters;
  return [text.slice(0, cut), text.slice(cut).trim()];
}

function labels(edges, places, size = BOX) {
  const bySource = new Map();
  for (const { from, type } of edges) if (type) bySource.set(from, [...(bySource.get(from) ?? []), type]);
  return [...bySource].map(([box, types]) => label(types, places.get(box), size));
}

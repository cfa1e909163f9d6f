// The table of nodes. Only the rows in sight exist as elements.

const ROW_HEIGHT = 24; // as in the style sheet
const SPARE_ROWS = 6;

class Table {
  rows = []; // tensors, and a heading {context} before each context's

  constructor(view) {
    this.view = view;
    this.box = byId("table");
    this.box.addEventListener("scroll", () => this.paint());
    new ResizeObserver(() => this.paint()).observe(this.box);
    for (const id of ["search", "all", "open"]) {
      byId(id).addEventListener("input", () => {
        this.filter();
        this.box.scrollTop = 0;
        if (!byId("search").value) this.reveal();
      });
    }
    for (const id of ["search", "table"]) byId(id).addEventListener("keydown", (event) => this.press(event));
  }

  // A search looks at every node. Without one, a highlighted path is shown alone.
  filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const [all, onlyOpen] = [byId("all").checked, byId("open").checked];
    const { path, node: selected } = this.view;
    const onlyPath = path.size > 0 && !all && !words.length;
    const isListed = (node) => all || words.length || node === selected || (onlyPath ? path.has(node) : !node.minor);
    let count = 0;
    this.rows = [];
    for (const context of contexts) {
      const start = this.rows.push({ context });
      for (const node of context.nodes) {
        if (!isListed(node)) continue;
        for (let output = 0; output < Math.max(node.outputs.length, 1); output++) {
          if (onlyOpen && !node.outputs[output]?.open) continue;
          if (words.every((word) => searchText(node, output).includes(word))) this.rows.push({ node, output });
        }
      }
      count += this.rows.length - start;
      if (this.rows.length === start) this.rows.pop();
    }
    byId("count").textContent = counted(count, "row");
    byId("clear").hidden = !this.view.finding;
    byId("rows").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.paint();
  }

  // Scrolls to the selected node, unless it is in sight.
  reveal() {
    const top = this.rows.findIndex((row) => row.node === this.view.node) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.box;
    if (top >= 0 && (top < scrollTop || top + ROW_HEIGHT > scrollTop + clientHeight)) {
      this.box.scrollTop = top - clientHeight / 2;
    }
    this.paint();
  }

  press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const listed = [...new Set(this.rows.map((row) => row.node).filter(Boolean))];
    const next = listed[Math.max(listed.indexOf(this.view.node) + step, 0)];
    if (next) this.view.select(next);
  }

  paint() {
    const first = Math.max(Math.floor(this.box.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const count = Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    byId("rows").style.paddingTop = `${Math.min(first, this.rows.length) * ROW_HEIGHT}px`;
    const rows = this.rows.slice(first, first + count).map((row) => (row.node ? this.row(row) : heading(row.context)));
    refill(byId("rows"), this.rows.length ? rows : html("p", { class: "empty" }, "No node matches."));
  }

  row(tensor) {
    const { node, output } = tensor;
    const type = typeOf(tensor);
    const attributes = {
      class: `row ${this.view.marksOf(node)}`,
      role: "option",
      "aria-selected": node === this.view.node,
      title: [nameOf(tensor), node.op, type?.text, type?.data].filter(Boolean).join("\n"),
      click: () => this.view.select(node),
    };
    const name = span("name", html("bdi", {}, nameOf(tensor)));
    return html("div", attributes, name, span("op", output ? "" : node.op), span("output", type && briefType(type)));
  }
}

function searchText(node, output) {
  const type = node.outputs[output];
  const { title, note } = node.context;
  node.texts ??= [];
  return (node.texts[output] ??= [note, `${title}/${node.name}:${output}`, node.op, type?.text, type?.data]
    .join("\n")
    .toLowerCase());
}

const heading = ({ title, note }) =>
  html("div", { class: "heading", role: "presentation" }, title, span("faint", note));
const isValue = (type) => type.data.startsWith("=");
const fullType = (type) => [
  span(type.open ? "shape open" : "shape", type.text),
  " ",
  span(isValue(type) ? "faint" : "handle", type.data),
];
// That a handle is a scalar is not worth the room.
const briefType = (type) =>
  type.data && !isValue(type) && /^(variant|resource)\[]/.test(type.text) ? span("handle", type.data) : fullType(type);

// What is selected and highlighted, and keeping the parts of the page in step with it.

class View {
  node = null;
  finding = null;
  path = new Set();
  severities = new Map(); // of each node's gravest finding, which comes first

  constructor() {
    for (const { node, severity } of data.findings) if (!this.severities.has(node)) this.severities.set(node, severity);
    this.table = new Table(this);
    this.drawing = new Drawing(this);
  }

  // The address names the node, so the browser's Back button retraces one's steps.
  select(node) {
    if (node && location.hash !== `#${node.id}`) location.hash = node.id;
    this.show(node ?? this.node);
  }

  enter(call) {
    call.context.entered = call;
    this.select(landingIn(call.context));
  }

  highlight(finding) {
    this.finding?.card.firstChild.setAttribute("aria-expanded", false);
    finding?.card.firstChild.setAttribute("aria-expanded", true);
    this.finding = finding;
    this.path = finding ? pathOf(finding) : new Set();
    byId("search").value = "";
    byId("open").checked = false;
    this.select(nodes[finding?.node]);
  }

  show(node) {
    this.node = node;
    this.table.filter();
    if (!node) return;
    for (const call of node.calls) call.context.entered = call;
    this.table.reveal();
    showTrail(this);
    showDetails(this);
    this.drawing.unfolded.clear();
    this.drawing.paint();
  }

  marksOf(node) {
    const marks = classes({ selected: node === this.node, path: this.path.has(node), dead: node.dead });
    return `${marks} ${this.severities.get(node.id) ?? ""}`;
  }
}

function start() {
  const view = new View();
  const addressed = () => (/^#\d+$/.test(location.hash) ? nodes[location.hash.slice(1)] : null);
  const output = data.signatures.flatMap((signature) => signature.outputs).find((end) => end.tensor);
  const first = tensorOf(output?.tensor)?.node ?? nodes[0];
  byId("summary").textContent = data.summary;
  byId("clear").addEventListener("click", () => view.highlight(null));
  showSignatures(view);
  showFindings(view);
  view.show(addressed() ?? first);
  window.addEventListener("hashchange", () => {
    const node = addressed() ?? first;
    if (node !== view.node) view.show(node);
  });
  window.addEventListener("keydown", (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape") view.highlight(null);
    if (event.key === "/") {
      event.preventDefault();
      byId("search").select();
    }
  });
}

start();

// What is selected and highlighted, and keeping the parts of the page in step with it.

class View {
  node = null; // null while the overview is shown
  layer = null; // the one that is open in the overview
  finding = null;
  path = new Set();
  severities = new Map(); // of each node's gravest finding, which comes first

  constructor() {
    for (const { node: id, severity } of data.findings) {
      for (const node of nodes[id] ? [nodes[id], twinInBody(nodes[id])] : []) {
        if (node && !this.severities.has(node)) this.severities.set(node, severity);
      }
    }
    this.table = new Table(this);
    this.drawing = new Drawing(this);
    this.overview = new Overview(this);
    new ResizeObserver(() => this.paint()).observe(byId("view"));
  }

  // Each step gets an address, so the browser's Back button retraces them.
  go(change) {
    this.show(change);
    if (location.hash.slice(1) !== addressOf(this)) history.pushState(null, "", `#${addressOf(this)}`);
  }

  select(node) {
    if (node) this.go({ node, layer: null });
  }

  open(layer) {
    this.go({ node: null, layer, finding: null, path: new Set() });
  }

  enter(call) {
    call.context.entered = call;
    this.select(landingIn(call.context));
  }

  highlight(finding) {
    if (finding) [byId("search").value, byId("open").checked] = ["", false]; // they would hide its path
    this.go({ finding, path: finding ? pathOf(finding) : new Set(), node: nodes[finding?.node] ?? this.node });
  }

  show(change) {
    Object.assign(this, change);
    for (const { card } of data.findings) card?.firstChild.setAttribute("aria-expanded", card === this.finding?.card);
    if (this.node) this.layer = null;
    else if (!this.layer) this.node = nodes[0];
    for (const call of this.node?.calls ?? []) call.context.entered = call;
    this.table.filter();
    this.table.reveal();
    if (this.layer) showLayer(this);
    else showTrail(this), showDetails(this);
    this.drawing.unfolded.clear();
    this.paint();
  }

  paint() {
    if (this.layer) this.overview.paint();
    else if (this.node) this.drawing.paint();
  }

  marksOf(node) {
    const marks = classes({ selected: node === this.node, path: this.path.has(node), dead: node.dead });
    return `${marks} ${this.severities.get(node) ?? ""}`;
  }
}

function start() {
  const view = new View();
  byId("summary").textContent = data.summary;
  byId("clear").addEventListener("click", () => view.highlight(null));
  byId("layers").hidden = !overviews.length;
  byId("layers").addEventListener("click", () => view.open(overviews[0]));
  showSignatures(view);
  showFindings(view);
  view.show(stateAt(location.hash));
  window.addEventListener("popstate", () => view.show(stateAt(location.hash)));
  window.addEventListener("keydown", (event) => {
    const isTyping = event.target === byId("search");
    if (event.key === "Escape") {
      event.preventDefault(); // a browser would empty the search box
      if (isTyping) byId("table").focus();
      else if (view.finding) view.highlight(null);
    } else if (event.key === "/" && !isTyping) {
      event.preventDefault();
      byId("search").select();
    }
  });
}

start();

// Building elements. Text only ever enters as text nodes, so a model's names are never read as markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("drawing").namespaceURI, tag), attributes, children);
const span = (kind, ...children) => html("span", { class: kind }, children);
const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

function refill(element, ...children) {
  element.replaceChildren();
  filled(element, {}, children);
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const keepEnd = (text, most) => (text.length > most ? "…" + text.slice(1 - most) : text);
const keepStart = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

// Elements. Strings only ever become text nodes, so users' text stays text.

const present = (children) => children.flat(9).filter((child) => child || child === 0);

/** el("td.number", {title: "…"}, child, …): properties are optional, empty children dropped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...present(children));
  return node;
}

/** Names an element, so that `patch` knows it again wherever it has moved among its siblings. */
export function named(name, node) {
  node.dataset.name = name;
  return node;
}

/**
 * Like `fill`, but it keeps the elements that are there, and so their focus and scroll position.
 * Only attributes and text are brought up to date, not handlers.
 */
export function patch(node, ...children) {
  const focused = document.activeElement;
  // Whatever moved between a press and its release would swallow the click.
  if (!isPressed || !node.matches(":active")) patchChildren(node, el("div", children));
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  return node;
}

let isPressed = false;
for (const type of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(type, () => (isPressed = type === "pointerdown"), true);
}

function patchChildren(node, model) {
  const identity = (child) => `${child.nodeName} ${child.dataset?.name ?? ""}`;
  const spare = Map.groupBy(node.childNodes, identity);
  const wanted = [...model.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept && !kept.isEqualNode(child)) patchNode(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = node.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

function patchNode(node, model) {
  if (node.nodeType === Node.TEXT_NODE) return node.replaceData(0, node.length, model.data);
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    if (name === "open") continue; // the reader's to decide
    if (model.hasAttribute(name)) node.setAttribute(name, model.getAttribute(name));
    else node.removeAttribute(name);
  }
  patchChildren(node, model);
}

export const numeric = (name) => ({ name });

/** `columns` are the headings, each plain text or `numeric`. */
export function table(columns, rows) {
  const heading = (column) =>
    el(typeof column === "string" ? "th" : "th.number", { scope: "col" }, column.name ?? column);
  return el(
    "div.scroll",
    el("table", el("thead", el("tr", columns.map(heading))), el("tbody", rows)),
  );
}

export const button = (words, name, onclick) =>
  el("button", { ariaLabel: name, title: name, onclick }, words);
export const chip = (look, words = look) => el(`span.chip.${look}`, words);
export const legendItem = (look, name = look) =>
  el("span.legend-item", el(`i.swatch.${look}`), name);

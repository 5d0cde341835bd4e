// The address holds the selection: `#column-1/constraint-4` narrows the lists to a column, and opens a constraint.
// The page only toggles what is already there, and writes text by textContent alone.
"use strict";

const NODE = "[data-links]";
const nodes = [...document.querySelectorAll(NODE)];
const folds = [...document.querySelectorAll("details")];
const [graph, panes, results, message, showAll] = ["graph", "panes", "constraints", "selected", "show-all"].map((id) =>
  document.getElementById(id),
);
const hint = "Select a line, a column or a constraint.";
// An opened constraint leaves the list as it is, so that one can read down it.
const narrows = (element) => element.matches(`${NODE}:not(.constraint)`);
const linked = (node) => new Set(node?.dataset.links?.split(" "));
const handle = (element) => element.querySelector(":scope > summary, :scope > a") ?? element;

function addressed() {
  const path = location.hash.slice(1).split("/").map((id) => document.getElementById(id)).filter(Boolean);
  return { filter: path.find(narrows), target: path.at(-1) };
}

function render() {
  const { filter, target } = addressed();
  const [kept, related] = [linked(filter), linked(target)];
  for (const node of nodes) {
    node.classList.toggle("related", related.has(node.id));
    if (results.contains(node)) node.hidden = Boolean(filter) && ![filter, target].includes(node) && !kept.has(node.id);
  }
  for (const marked of document.querySelectorAll(".selected")) marked.classList.remove("selected");
  for (const marked of [filter, target]) marked?.classList.add("selected");
  for (const group of results.querySelectorAll(".group")) {
    const [all, shown] = [NODE, `${NODE}:not([hidden])`].map((kind) => group.querySelectorAll(kind).length);
    group.hidden = shown === 0;
    group.querySelector(".count").textContent = shown === all ? all : `${shown} of ${all}`;
    if (filter) group.open = true;
  }
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  const name = (filter ?? target)?.dataset.name;
  graph.classList.toggle("narrowed", Boolean(filter));
  showAll.hidden = !name;
  message.textContent = name ? `Selected: ${name}` : hint;
  reveal(document.querySelector(".line.selected") ?? document.querySelector(".line.related"), ".code");
  reveal(document.querySelector(".chip.selected"), ".columns");
}

// Scrolls that pane alone, so that the page stays where the reader is.
function reveal(element, within) {
  if (!element) return;
  const pane = element.closest(within);
  const [box, view] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (box.top < view.top || box.bottom > view.bottom) pane.scrollTop += box.top - view.top - view.height / 4;
}

function focus(element) {
  if (!element.matches("a, summary")) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function arrive() {
  const { target } = addressed();
  if (!target) return;
  focus(handle(target));
  if (target.matches(`.source ${NODE}`)) panes.scrollIntoView();
  else if (!target.matches(NODE)) target.scrollIntoView();
  // Of a card that is taller than the screen, the head matters most.
  else for (const part of [target, handle(target)]) part.scrollIntoView({ block: "nearest" });
}

// Back finds the page as it was left, with the same parts open.
function remember() {
  history.replaceState(folds.flatMap((fold, index) => (fold.open ? [index] : [])), "");
}

function go(...path) {
  const hash = path.length ? `#${path.map((element) => element.id).join("/")}` : "";
  remember();
  if (hash !== location.hash) history.pushState(null, "", location.href.split("#")[0] + hash);
  render();
  remember();
}

function clear() {
  const { target } = addressed();
  go();
  focus(handle(target));
  handle(target).scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = event.target.closest("a[href^='#']");
  const fold = event.target.closest(".constraint > summary, .batch > summary")?.parentElement;
  const line = getSelection().isCollapsed && event.target.closest(`.line${NODE}`);
  const target = link ? document.getElementById(link.dataset.node ?? link.hash.slice(1)) : (fold ?? line);
  if (!target) return;
  event.preventDefault();
  const { filter, target: current } = addressed();
  const within = filter && target.matches(".constraint") && !target.hidden ? [filter] : [];
  if (link?.matches(".skip")) {
    focus(target);
    target.scrollIntoView();
  } else if (link || !fold) {
    go(...within, target);
    arrive();
  } else if (!fold.open) {
    go(...within, fold);
  } else {
    if (fold === current) go(...within);
    fold.open = false;
    remember();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !showAll.hidden) clear();
});
showAll.addEventListener("click", clear);
addEventListener("popstate", ({ state }) => {
  if (state) folds.forEach((fold, index) => (fold.open = state.includes(index)));
  render();
  if (!state) arrive();
});

document.body.classList.add("scripted");
render();
// The browser's own jump to the fragment comes first.
addEventListener("load", () => requestAnimationFrame(arrive));

// Selecting a node of the graph marks its neighbours and hides the rest. The page only toggles what is already
// there, and writes text by textContent alone.
"use strict";

const nodes = [...document.querySelectorAll("[data-links]")];
const groups = [...document.querySelectorAll(".group")];
const message = document.getElementById("selected");
const showAll = document.getElementById("show-all");
const hint = "Select a line, a column, an assumption or a constraint to see what belongs to it.";
const sideBySide = matchMedia("(min-width: 60rem)");
let selected = null;

function select(node) {
  selected = node;
  const related = new Set(node ? node.dataset.links.split(" ") : []);
  // An opened constraint leaves the list as it is, so that one can read down it.
  const narrows = node !== null && !node.matches(".constraint");
  for (const other of nodes) {
    other.classList.toggle("selected", other === node);
    other.classList.toggle("related", related.has(other.id));
    if (other.matches(".constraint, .assumption") && (narrows || node === null)) {
      other.hidden = narrows && other !== node && !related.has(other.id);
    } else if (other === node || related.has(other.id)) {
      other.hidden = false;
    }
  }
  for (const group of groups) {
    const all = group.querySelectorAll("[data-links]").length;
    const shown = group.querySelectorAll("[data-links]:not([hidden])").length;
    group.hidden = shown === 0;
    group.querySelector(".count").textContent = shown === all ? all : `${shown} of ${all}`;
    if (narrows || group.contains(node)) group.open = true;
  }
  showAll.hidden = node === null;
  message.textContent = node ? `Selected: ${node.dataset.name}` : hint;
  revealLine();
}

// Scrolls the code alone, so that the page stays where the reader is.
function revealLine() {
  const pane = document.querySelector(".source");
  const line = pane.querySelector(".line.selected") ?? pane.querySelector(".line.related");
  if (line === null) return;
  const [box, view] = [line.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (box.top < view.top || box.bottom > view.bottom) pane.scrollTop += box.top - view.top - view.height / 3;
}

function follow(node) {
  select(node);
  if (node.matches("details")) node.open = true;
  const handle = node.matches("a") ? node : node.querySelector("summary, a");
  handle.focus({ preventScroll: true });
  if (node.matches(".constraint, .assumption")) return node.scrollIntoView({ block: "nearest" });
  if (sideBySide.matches) document.getElementById("graph").scrollIntoView({ block: "nearest" });
  node.scrollIntoView({ block: "nearest" });
}

function clear() {
  const last = selected;
  select(null);
  (last.matches("a") ? last : last.querySelector("summary, a")).focus();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const node = link && document.getElementById(link.dataset.node ?? link.hash.slice(1));
  const clicked = event.target.closest(".line[data-links], .constraint > summary");
  if (node?.matches("[data-links]")) {
    event.preventDefault();
    follow(node);
  } else if (clicked?.matches("summary")) {
    if (!clicked.parentElement.open) select(clicked.parentElement);
  } else if (clicked && getSelection().isCollapsed) {
    follow(clicked);
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && selected) clear();
});
showAll.addEventListener("click", clear);

document.body.classList.add("scripted");
select(null);
const target = document.getElementById(location.hash.slice(1));
if (target?.matches("[data-links]")) follow(target);

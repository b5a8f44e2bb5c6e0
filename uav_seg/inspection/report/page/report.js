"use strict";

// Tables sort by any column. Unknown values go last either way.
const collator = new Intl.Collator("en", { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const way = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const compare = heading.classList.contains("number") ? (a, b) => a - b : collator.compare;
    const rows = [...body.rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: cell.dataset.order ?? cell.textContent };
    });
    rows.sort((a, b) => (a.key === "–") - (b.key === "–") || way * compare(a.key, b.key));
    for (const { row } of rows) body.append(row);
  });
}

// The map zooms and pans. Marks keep their size, and a name shows once there is room for it.
const map = document.getElementById("map");
const view = map.viewBox.baseVal;
const whole = { width: view.width, height: view.height };

function redraw() {
  view.x = Math.min(Math.max(view.x, 0), whole.width - view.width);
  view.y = Math.min(Math.max(view.y, 0), whole.height - view.height);
  map.style.setProperty("--pin", view.width / whole.width);
  const across = view.width * map.dataset.metres;
  const metres = 10 ** Math.floor(Math.log10(across / 3));
  const scale = document.getElementById("scale");
  scale.textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  scale.style.width = `${(100 * metres) / across}%`;
  for (const name of map.querySelectorAll("[data-room]")) name.classList.toggle("hushed", name.dataset.room < across / 25);
}

function zoom(factor, x = 0.5, y = 0.5) {
  const width = Math.min(Math.max(view.width / factor, 30 / map.dataset.metres), whole.width);
  const height = (width * whole.height) / whole.width;
  Object.assign(view, { x: view.x + x * (view.width - width), y: view.y + y * (view.height - height), width, height });
  redraw();
}

for (const button of document.querySelectorAll("[data-zoom]")) button.addEventListener("click", () => zoom(button.dataset.zoom));
map.addEventListener("dblclick", (event) => {
  const box = map.getBoundingClientRect();
  zoom(2, (event.clientX - box.x) / box.width, (event.clientY - box.y) / box.height);
});
map.addEventListener("pointermove", (event) => {
  if (event.buttons !== 1) return;
  view.x -= (event.movementX * view.width) / map.clientWidth;
  view.y -= (event.movementY * view.width) / map.clientWidth;
  redraw();
});
addEventListener("beforeprint", () => document.getElementById("cautions")?.setAttribute("open", ""));
redraw();

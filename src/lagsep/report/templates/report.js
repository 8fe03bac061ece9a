"use strict";
const byId = (id) => document.getElementById(id);
const ticks = [...document.querySelectorAll(".tick")];

// Each component has a box in the overview and another on its card.
function tick({ target }) {
  for (const box of ticks) if (box.value === target.value) box.checked = target.checked;
  const chosen = new Set(ticks.filter((box) => box.checked).map((box) => Number(box.value)));
  byId("ticked").textContent = [...chosen].sort((a, b) => a - b).join(byId("removal").dataset.between);
  byId("removal").hidden = chosen.size === 0;
  byId("copy").textContent = "Copy";
}

function sort({ target: { value: key } }) {
  for (const list of [byId("rows"), byId("cards")]) {
    list.append(...[...list.children].sort((a, b) => b.dataset[key] - a.dataset[key]));
  }
}

async function copy() {
  getSelection().selectAllChildren(byId("command"));
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    byId("copy").textContent = "Selected";
  }
}

for (const box of ticks) box.addEventListener("change", tick);
byId("order")?.addEventListener("change", sort);
byId("zoom")?.addEventListener("change", () => byId("overview").classList.toggle("zoomed"));
byId("unfold").addEventListener("click", () => byId("overview").classList.remove("folded"));
byId("copy").addEventListener("click", copy);

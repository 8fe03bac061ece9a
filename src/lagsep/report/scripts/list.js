// The list of components, and the findings above it.

const boxOf = (component) => component.row.querySelector("input");

for (const component of components) {
  const { row } = component;
  const small = { axes: NO_AXES, padding: [2, 0, 2, 0] };
  courseChart(row.querySelector(".course"), small, () => component);
  spectrumChart(row.querySelector(".spectrum"), small, component);
  bindBox(boxOf(component), [component]);
  row.addEventListener("click", () => {
    chosen.set(component);
    boxOf(component).focus({ preventScroll: true });
  });
}

// The whole list is one stop for the Tab key, and the arrows move within it.
chosen.follow((current) => {
  for (const component of components) {
    component.row.classList.toggle("chosen", component === current);
    boxOf(component).tabIndex = component === current ? 0 : -1;
  }
});

/** Choose the component so many places down the list, and scroll the list alone to show it. */
function chooseNext(step) {
  const next = listed.value[listed.value.indexOf(chosen.value) + step];
  if (!next) return;
  chosen.set(next);
  const frame = byId("rows").getBoundingClientRect();
  const row = next.row.getBoundingClientRect();
  byId("rows").scrollTop += Math.min(row.top - frame.top, 0) + Math.max(row.bottom - frame.bottom, 0);
}

function focusNext(step) {
  chooseNext(step);
  boxOf(chosen.value).focus({ preventScroll: true });
  chosen.value.row.scrollIntoView({ block: "nearest" });
}

const KEYS = {
  ArrowUp: () => focusNext(-1),
  ArrowDown: () => focusNext(1),
  ArrowLeft: () => shift(-0.5),
  ArrowRight: () => shift(0.5),
  "+": () => shift(0, 0.5),
  "-": () => shift(0, 2),
};

byId("rows").addEventListener("keydown", (event) => {
  if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
});

function arrange() {
  const key = byId("order").value;
  const kind = byId("filter").value;
  const sorted = components.toSorted((a, b) => a.row.dataset[key] - b.row.dataset[key]);
  for (const component of sorted) {
    const kinds = component.row.dataset.kinds.split(" ");
    if (ticked.value.includes(component)) kinds.push("ticked");
    component.row.hidden = !kinds.includes(kind);
    byId("rows").append(component.row);
  }
  byId("rows").scrollTop = 0;
  listed.set(sorted.filter((component) => !component.row.hidden));
  if (chosen.value.row.hidden && listed.value.length) chosen.set(listed.value[0]);
}

byId("order").addEventListener("change", arrange);
byId("filter").addEventListener("change", arrange);
// A single row that is unticked stays in such a list, so that a slip can be undone.
byId("clear").addEventListener("click", () => {
  if (byId("filter").value !== "ticked") return;
  byId("filter").value = "all";
  arrange();
});

/** Choose a component from elsewhere on the page, and bring it into the list. */
function reveal(component) {
  if (component.row.hidden) {
    byId("filter").value = "all";
    arrange();
  }
  chosen.set(component);
  component.row.scrollIntoView({ block: "nearest" });
  byId("inspector").scrollIntoView({ block: "nearest" });
}

for (const finding of document.querySelectorAll("#findings p")) {
  const links = [...finding.querySelectorAll("a")];
  const members = links.map((link) => byNumber(link.dataset.number));
  bindBox(finding.querySelector("input"), members);
  for (const [place, link] of links.entries()) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      reveal(members[place]);
    });
  }
}

view.follow(({ min, max }) => {
  const span = `${clock(min, max - min)} to ${clock(max, max - min)} ${TIME_UNIT}`;
  byId("span").textContent = span;
});

// The list of components, and the findings above it.

const boxOf = (component) => component.row.querySelector("input");

for (const component of components) {
  const { row } = component;
  const small = { axes: NO_AXES, padding: [2, 0, 2, 0] };
  courseChart(row.querySelector(".course"), small, () => component);
  spectrumChart(row.querySelector(".spectrum"), small, component);
  boxOf(component).addEventListener("change", (event) => tick([component], event.target.checked));
  row.addEventListener("click", () => {
    chosen.set(component);
    boxOf(component).focus({ preventScroll: true });
  });
}

ticked.follow((some) => {
  for (const component of components) boxOf(component).checked = some.includes(component);
});

// The whole list is one stop for the Tab key, and the arrows move within it.
chosen.follow((current) => {
  for (const component of components) {
    component.row.classList.toggle("chosen", component === current);
    boxOf(component).tabIndex = component === current ? 0 : -1;
  }
});

function chooseNext(step) {
  const next = listed.value[listed.value.indexOf(chosen.value) + step];
  if (!next) return;
  chosen.set(next);
  boxOf(next).focus({ preventScroll: true });
  next.row.scrollIntoView({ block: "nearest" });
}

const KEYS = {
  ArrowUp: () => chooseNext(-1),
  ArrowDown: () => chooseNext(1),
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
  finding.querySelector("button").addEventListener("click", () => tick(members, true));
  for (const [place, link] of links.entries()) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      reveal(members[place]);
    });
  }
}

view.follow(({ min, max }) => {
  const span = `${clock(min, max - min)} to ${clock(max, max - min)} ${TIME_UNIT}`;
  byId("span").textContent = `Each with its share of the variance, its course from ${span}, and its spectrum.`;
});

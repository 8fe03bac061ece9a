// The mixing matrix, with a column for each group and for each component in the list.

/** So many components fit across a sheet of paper, and up to so many columns hold their values. */
const MOST_COLUMNS = 64;
const MOST_WRITTEN = 12;

let columns = [];

function headerCell(text, scope) {
  const cell = Object.assign(element("th"), { scope });
  cell.append(element("span", text));
  return cell;
}

/** Return the heading of a column. That of a component chooses it. */
function columnHeading(column) {
  if (column.members) return headerCell(column.name, "col");
  const cell = headerCell(column.number, "col");
  cell.classList.add("component");
  cell.addEventListener("click", () => reveal(column));
  return cell;
}

function markChosen() {
  for (const cell of document.querySelectorAll("#matrix th.component")) {
    cell.classList.toggle("chosen", columns[cell.cellIndex - 1] === chosen.value);
  }
}

chosen.follow(markChosen);

function weightCell(column, channel, isWritten) {
  const weight = column.weights[channel];
  const verdict = column.verdicts?.[channel] ?? "";
  const share = Math.min(Math.abs(weight) / payload.colourLimit, 1);
  const cell = element("td", "", verdict);
  if (verdict !== "negligible") cell.style.backgroundColor = weightColour(weight, share);
  cell.classList.toggle("dark", share > 0.8);
  cell.classList.toggle("last-group", column === groups.at(-1));

  const isZero = column.zeros?.includes(channel);
  if (isWritten) {
    cell.append(isZero ? "0" : figure(weight * channels[channel].size));
    if (verdict) cell.append(element("small", verdict === "negligible" ? "• negligible" : verdict));
  } else if (isZero || verdict === "negligible") {
    cell.append(isZero ? "0" : "•");
  }
  return cell;
}

listed.follow((some) => {
  columns = [...groups, ...some.slice(0, MOST_COLUMNS)];
  const isWritten = columns.length <= MOST_WRITTEN;
  const table = element("table", "", isWritten ? "" : "dense");
  const head = table.createTHead().insertRow();
  head.append(headerCell("component", "col"), ...columns.map(columnHeading));

  const body = table.createTBody();
  for (const [channel, { name, unit }] of channels.entries()) {
    const title = headerCell(name, "row");
    if (isWritten && unit) title.append(" ", element("small", unit));
    const cells = columns.map((column) => weightCell(column, channel, isWritten));
    body.insertRow().append(title, ...cells);
  }
  byId("matrix").replaceChildren(table);
  markChosen();

  byId("left-over").textContent =
    some.length > MOST_COLUMNS ? `These are the first ${MOST_COLUMNS} components of the list.` : "";
});

function describe(column, channel) {
  const { name, unit, size } = channels[channel];
  const weight = column.weights[channel];
  const who = column.members ? `Components ${column.members.join(", ")}` : `Component ${column.number}`;
  const verdict = column.verdicts ? `: ${column.verdicts[channel]}` : "";
  const margin = column.margins ? ` ± ${figure(column.margins[channel] * size, 2)}` : "";
  return [
    `${who} at ${name}${verdict}`,
    `${figure(weight * size)}${margin} ${unit}`,
    `${figure(100 * weight ** 2, 2)}% of the channel's variance`,
  ].join("\n");
}

tipIn(byId("matrix"), (event) => {
  const cell = event.target.closest("td");
  return cell && describe(columns[cell.cellIndex - 1], cell.parentElement.sectionRowIndex);
});

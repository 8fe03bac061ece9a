// The chosen component at full size, and a channel before and after removal.

const MOST_BARS = 9;

/** The channel that is drawn. Until one is picked, it is where the chosen component is strongest. */
const channel = new Choice(chosen.value.strongestFirst[0]);
const channelMenu = byId("channels");

// Its name, labels and trust

chosen.follow((component) => {
  const { row } = component;
  const copy = (selector) => [...row.querySelectorAll(selector)].map((at) => at.cloneNode(true));
  document.querySelector("#inspector h3").textContent = `Component ${component.number}`;
  document.querySelector("#inspector .facts").replaceChildren(...copy(".facts > *"));
  byId("scalp").replaceChildren(...copy(".scalp"));
  byId("remarks").textContent = row.dataset.remarks;
});

for (const choice of [chosen, ticked]) {
  choice.follow(() => (byId("remove").checked = ticked.value.includes(chosen.value)));
}
byId("remove").addEventListener("change", (event) => tick([chosen.value], event.target.checked));
byId("previous").addEventListener("click", () => chooseNext(-1));
byId("next").addEventListener("click", () => chooseNext(1));

// Moving along the recording

chosen.follow((component) => {
  const span = timeOf(payload.eventLength);
  const buttons = component.events.map(({ sample, size }) => {
    const time = timeOf(sample);
    const button = element("button", `${clock(time, 10 * span)} ${payload.rate ? "s" : ""}`);
    button.title = `${size} standard deviations`;
    button.addEventListener("click", () => look(time, span));
    return button;
  });
  byId("events").replaceChildren("Largest events", ...buttons);
});

// The strip has no line of its own. Its two points only set its span.
const overview = chart(
  byId("overview"),
  {
    axes: NO_AXES,
    padding: [2, 14, 2, Y_AXIS_WIDTH],
    series: [{}, line(null)],
    scales: { x: { time: false }, y: { range: () => rangeOf(chosen.value, WHOLE) } },
    hooks: { draw: [(plot) => drawEnvelope(plot, chosen.value, BLUE), drawFullStretches, markView] },
  },
  [[0, DURATION], [0, 0]],
);

function markView(plot) {
  const left = plot.valToPos(view.value.min, "x");
  const width = plot.valToPos(view.value.max, "x") - left;
  plot.setSelect({ left, width, top: 0, height: plot.over.clientHeight }, false);
}

chosen.follow(() => overview.setData(overview.data));
view.follow(() => markView(overview));

for (const kind of ["pointerdown", "pointermove"]) {
  overview.over.addEventListener(kind, (event) => {
    if (!event.buttons) return;
    overview.over.setPointerCapture(event.pointerId);
    look(overview.posToVal(event.offsetX, "x"));
  });
}

byId("earlier").addEventListener("click", () => shift(-0.5));
byId("later").addEventListener("click", () => shift(0.5));
byId("closer").addEventListener("click", () => shift(0, 0.5));
byId("farther").addEventListener("click", () => shift(0, 2));
byId("everything").addEventListener("click", () => look(0, DURATION));
byId("next-stretch")?.addEventListener("click", () => {
  const later = fullStretches.find(({ from }) => from > view.value.min + timeOf(1));
  const { from, to } = later ?? fullStretches[0];
  look((from + to) / 2, to - from);
});

// The time course, and the channel

const course = courseChart(byId("course"), zoomable(), () => chosen.value);
chosen.follow((component) => course.setData(timeCourse(component)));

const beforeAndAfter = timeChart(
  byId("channel"),
  { ...zoomable(), y: {}, series: [{}, line(ORANGE), line(BLUE)] },
  [[], [], []],
  drawFullStretches,
);
byId("before").style.setProperty("--colour", ORANGE);
byId("after").style.setProperty("--colour", BLUE);

function drawChannel() {
  const [times, before] = channelWithout([], channel.value);
  const numbers = ticked.value.map((component) => component.number);
  const [, after] = channelWithout(ticked.value, channel.value);
  beforeAndAfter.setData([times, before, after]);
  beforeAndAfter.setSeries(2, { show: numbers.length > 0 });
  const { name, unit } = channels[channel.value];
  channelMenu.options[0].text = `where it is strongest${channelMenu.value ? "" : `: ${name}`}`;
  byId("unit").textContent = unit && `(${unit})`;
  byId("after").textContent = numbers.length
    ? `after removing ${numbers.join(", ")}`
    : "after: tick a component";
}

function pickChannel() {
  channel.set(channelMenu.value ? Number(channelMenu.value) : chosen.value.strongestFirst[0]);
}

channelMenu.append(new Option("", ""), ...channels.map(({ name }, at) => new Option(name, at)));
channelMenu.addEventListener("change", pickChannel);
chosen.follow(pickChannel);
channel.follow(drawChannel);
ticked.follow(drawChannel);

/** Give the values under the pointer, and let the wheel move along and, with Ctrl, zoom. */
function makeInteractive(plot, names) {
  tipIn(plot.over, (event) => {
    const [time, ...values] = plot.data.map((series) => series[indexAt(plot, event)]);
    if (values[0] == null || !isInView(time)) return "";
    const lines = values.map((value, series) => `${names[series]}: ${figure(value)}`);
    return [`${clock(time, timeOf(100))} ${TIME_UNIT}`, ...lines].join("\n");
  });
  plot.over.addEventListener("wheel", (event) => {
    const { min, max } = view.value;
    if (event.ctrlKey) {
      const fixed = plot.posToVal(event.offsetX, "x");
      const factor = 2 ** (event.deltaY / 200);
      look(fixed + factor * ((min + max) / 2 - fixed), factor * (max - min));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      shift(event.deltaX / plot.over.clientWidth);
    } else {
      return;
    }
    event.preventDefault();
  });
}

makeInteractive(course, ["value"]);
makeInteractive(beforeAndAfter, ["before", "after"]);

// The spectrum, and the weights

const FREQUENCY_UNIT = payload.rate ? "Hz" : "cycles per sample";
const spectrum = spectrumChart(
  byId("spectrum"),
  { axes: axes(`frequency (${FREQUENCY_UNIT})`), padding: [6, 14, 0, 0] },
  chosen.value,
);
chosen.follow((component) => spectrum.setData([payload.frequencies, component.spectrum]));
tipIn(spectrum.over, (event) => {
  const [frequency, level] = spectrum.data.map((series) => series[indexAt(spectrum, event)]);
  return `${figure(frequency)} ${FREQUENCY_UNIT}: ${figure(level)} dB`;
});

/** Place a bar between two weights, on a scale from -1 to 1. */
function placed(bar, from, to) {
  bar.style.left = `${50 + 50 * Math.min(from, to)}%`;
  bar.style.width = `${50 * Math.abs(to - from)}%`;
  return bar;
}

chosen.follow(({ weights, margins, verdicts, strongestFirst }) => {
  const limit = 1.3 * Math.abs(weights[strongestFirst[0]]);
  const cells = strongestFirst.slice(0, MOST_BARS).flatMap((at) => {
    const weight = weights[at];
    const track = element("div");
    track.append(placed(element("i"), 0, weight / limit));
    track.firstChild.style.background = weightColour(weight, 0.7);
    let text = figure(weight, 2);
    if (margins) {
      const ends = [weight - margins[at], weight + margins[at]].map((end) => end / limit);
      track.append(placed(element("b"), ...ends));
      text += ` ${verdicts[at]}`;
    }
    return [element("span", channels[at].name, "name"), track, element("span", text, "value")];
  });
  byId("bars").replaceChildren(...cells);
});

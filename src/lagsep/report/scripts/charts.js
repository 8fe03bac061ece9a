// The kinds of chart, drawn by uPlot. Their colours suit a light page, a dark one and paper.

const BLUE = "#2b7fd0";
const ORANGE = "#e2762a";
const GREY = "#7d8794";
const GREEN = "#2fa37a";
const FAINT = "#7d879426";
const PALE_BLUE = "#2b7fd066";

const Y_AXIS_WIDTH = 48;
/** A time course is drawn on at least so many standard deviations, unless it only drifts. */
const LEAST_HEIGHT = 4;
const MOST_SEAMS_IN_VIEW = 60;

/** The chart in each box. It keeps the size of its box. */
const charts = new Map();
const resizer = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const { width, height } = contentRect;
    if (width) charts.get(target).setSize({ width, height });
  }
});

function chart(box, options, data) {
  const defaults = { width: 100, height: 40, legend: { show: false }, cursor: { show: false } };
  const plot = new uPlot({ ...defaults, ...options }, data, box);
  charts.set(box, plot);
  resizer.observe(box);
  return plot;
}

const line = (stroke) => ({ stroke, width: 1, points: { show: false } });
const NO_AXES = [{ show: false }, { show: false }];

function axis(settings) {
  return {
    stroke: GREY,
    font: "11px system-ui, sans-serif",
    grid: { stroke: FAINT, width: 1 },
    ticks: { show: false },
    gap: 3,
    values: (_, splits) => splits.map((value) => (value === null ? "" : figure(value, 12))),
    ...settings,
  };
}

function axes(label) {
  const across = axis({ size: 16, label, labelSize: 15, labelFont: "11px system-ui, sans-serif" });
  return [across, axis({ size: Y_AXIS_WIDTH, space: 22 })];
}

// The tip that follows a pointer

function showTip(text, x, y) {
  const tip = byId("tip");
  tip.textContent = text;
  tip.hidden = false;
  tip.style.left = `${clamp(x + 12, 0, document.documentElement.clientWidth - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(y - tip.offsetHeight - 10, 0)}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

addEventListener("scroll", hideTip, true);

/** Show the text that `describe` gives for a pointer's event in a box, on hover or on a tap. */
function tipIn(box, describe) {
  function update(event) {
    const text = describe(event);
    if (text) showTip(text, event.clientX, event.clientY);
    else hideTip();
  }
  box.addEventListener("mousemove", update);
  box.addEventListener("click", update);
  box.addEventListener("mouseleave", hideTip);
}

/** Return the index of the point of a chart that is under a pointer. */
const indexAt = (plot, event) => plot.posToIdx(event.clientX - plot.rect.left);

// What is drawn beneath time courses

/** Return the range of a component's envelope between two times, or an empty one in a gap. */
function extremes(component, start, stop) {
  const count = component.low.length;
  const last = Math.min(Math.ceil((stop / DURATION) * count), count);
  let low = Infinity;
  let high = -Infinity;
  for (let bin = Math.floor((start / DURATION) * count); bin < last; bin++) {
    // A gap is NaN, which fails both comparisons.
    if (component.low[bin] < low) low = component.low[bin];
    if (component.high[bin] > high) high = component.high[bin];
  }
  return [low, high];
}

/** Return how far a component moves within such a span of time, as a root mean square. */
function usualHeight(component, span) {
  const step = Math.max(span, DURATION / component.low.length);
  let sum = 0;
  let count = 0;
  for (let start = 0; start < DURATION; start += step) {
    const [low, high] = extremes(component, start, start + step);
    if (low > high) continue;
    sum += (high - low) ** 2;
    count += 1;
  }
  return Math.sqrt(sum / count) || LEAST_HEIGHT;
}

/** Return the vertical range for a span of time. A quiet stretch is not blown up. */
function rangeOf(component, { min, max }) {
  const [low, high] = extremes(component, min, max);
  if (low > high) return [-LEAST_HEIGHT / 2, LEAST_HEIGHT / 2];
  const least = Math.min(usualHeight(component, max - min), LEAST_HEIGHT);
  const margin = Math.max(least - (high - low), 0) / 2;
  return [low - margin, high + margin];
}

/** Fill each column of pixels between the heights that `heightsOf` gives for its times, if any. */
function fillColumns(plot, colour, heightsOf) {
  const { ctx, bbox } = plot;
  const { min, max } = plot.scales.x;
  const step = (max - min) / bbox.width;
  ctx.save();
  ctx.fillStyle = colour;
  for (let column = 0; column < bbox.width; column++) {
    const heights = heightsOf(min + column * step, min + (column + 1) * step);
    if (heights) ctx.fillRect(bbox.left + column, heights[0], 1, heights[1] - heights[0]);
  }
  ctx.restore();
}

/** Draw a component's envelope, but not within the stretches `apartFrom`. */
function drawEnvelope(plot, component, colour, apartFrom = []) {
  fillColumns(plot, colour, (start, stop) => {
    const [low, high] = extremes(component, start, stop);
    if (low > high || apartFrom.some((held) => held.from <= start && stop <= held.to)) return null;
    return [plot.valToPos(high, "y", true) - 0.5, plot.valToPos(low, "y", true) + 0.5];
  });
}

function drawFullStretches(plot) {
  if (!thinned) return;
  const bottom = plot.bbox.top + plot.bbox.height;
  const heights = [bottom - 4 * devicePixelRatio, bottom];
  const isHeld = (start, stop) => fullStretches.some(({ from, to }) => from < stop && start < to);
  fillColumns(plot, GREEN, (start, stop) => isHeld(start, stop) && heights);
}

const isInView = (time) => view.value.min <= time && time <= view.value.max;

function drawSeams(plot) {
  const seams = payload.seams.map(timeOf).filter(isInView);
  if (seams.length > MOST_SEAMS_IN_VIEW) return;
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  for (const time of seams) {
    ctx.moveTo(plot.valToPos(time, "x", true), bbox.top);
    ctx.lineTo(plot.valToPos(time, "x", true), bbox.top + bbox.height);
  }
  ctx.setLineDash([3, 5]);
  ctx.lineWidth = 1;
  ctx.strokeStyle = GREY;
  ctx.stroke();
  ctx.restore();
}

// Charts over time

/** Make a chart that shows the view. `y` is its vertical scale. */
function timeChart(box, { y, ...options }, data, drawBeneath) {
  const x = { time: false, range: () => [view.value.min, view.value.max] };
  const scales = { x, y };
  const hooks = { ...options.hooks, drawClear: [drawBeneath, drawSeams] };
  const plot = chart(box, { ...options, scales, hooks }, data);
  view.follow((span) => plot.setScale("x", span));
  return plot;
}

/** Draw the component that `current` returns: its samples, and its envelope where it has none. */
function courseChart(box, options, current) {
  const y = { range: () => rangeOf(current(), view.value) };
  const series = [{}, line(BLUE)];
  return timeChart(box, { ...options, y, series }, timeCourse(current()), (plot) => {
    if (thinned) drawEnvelope(plot, current(), PALE_BLUE, stretchesOf(current()));
  });
}

/** The options of a large chart, across which a drag zooms in. */
function zoomable() {
  function zoomToSelection(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    const start = plot.posToVal(left, "x");
    const stop = plot.posToVal(left + width, "x");
    plot.setSelect({ width: 0, height: 0 }, false);
    look((start + stop) / 2, stop - start);
  }
  return {
    axes: axes(`time (${TIME_UNIT})`),
    padding: [6, 14, 0, 0],
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 5 },
      bind: { dblclick: () => () => look(0, DURATION) },
    },
    hooks: { setSelect: [zoomToSelection] },
  };
}

function spectrumChart(box, options, component) {
  const x = { time: false, distr: payload.logarithmic ? 3 : 1, range: (_, min, max) => [min, max] };
  // A flat spectrum looks flat, and a filter's stop band does not squash the rest.
  const y = { range: (_, min, max) => [clamp(min - 2, max - 70, max - 30), max + 2] };
  const data = [payload.frequencies, component.spectrum];
  return chart(box, { ...options, scales: { x, y }, series: [{}, line(BLUE)] }, data);
}

/** Return the colour of a weight in standard deviations, at a share of its full strength. */
function weightColour(weight, share) {
  return `rgb(${weight > 0 ? "208 80 16" : "31 111 181"} / ${share.toFixed(2)})`;
}

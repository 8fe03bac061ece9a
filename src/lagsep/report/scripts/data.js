// The numbers that payload.py packed, and the time courses that follow from them.
"use strict";

const byId = (id) => document.getElementById(id);
const payload = JSON.parse(byId("payload").textContent);

const VERDICTS = { r: "reaches", n: "negligible", u: "unknown" };
const GAP = -32768;

function bytes(base64) {
  const text = atob(base64);
  const values = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) values[at] = text.charCodeAt(at);
  return values.buffer;
}

/** Return an array for each row, with NaN in the gaps. */
function unpackRows({ steps, counts }) {
  const all = new Int16Array(bytes(counts));
  const length = all.length / steps.length;
  return steps.map((step, row) => {
    const values = new Float32Array(all.subarray(row * length, (row + 1) * length));
    return values.map((count) => (count === GAP ? NaN : count * step));
  });
}

/** Unpack the weights of a component or a group. */
function unpackColumn(column) {
  const weights = new Float32Array(bytes(column.weights));
  const strongestFirst = [...weights.keys()];
  strongestFirst.sort((a, b) => Math.abs(weights[b]) - Math.abs(weights[a]));
  return {
    ...column,
    weights,
    strongestFirst,
    margins: column.margins && new Float32Array(bytes(column.margins)),
    verdicts: column.verdicts && [...column.verdicts].map((initial) => VERDICTS[initial]),
  };
}

/** Times are in seconds or, without a rate, in samples. */
const timeOf = (sample) => sample / (payload.rate ?? 1);
const DURATION = timeOf(payload.length);
const WHOLE = { min: 0, max: DURATION };
const TIME_UNIT = payload.rate ? "s" : "samples";

const channels = payload.channels;
const groups = payload.groups.map(unpackColumn);
const lows = unpackRows(payload.lows);
const highs = unpackRows(payload.highs);
const spectra = unpackRows(payload.spectra);
const components = payload.components.map((component, signal) => ({
  ...unpackColumn(component),
  signal,
  low: lows[signal],
  high: highs[signal],
  spectrum: spectra[signal],
  row: byId(`component${component.number}`),
}));

function unpackStretch({ start, step, first, samples }) {
  const rows = unpackRows(samples);
  const stop = start + step * rows[0].length;
  return { start, stop, step, from: timeOf(start), to: timeOf(stop), first, rows };
}

const stretches = payload.stretches.map(unpackStretch).sort((a, b) => a.start - b.start);
/** The stretches that hold every signal. */
const fullStretches = stretches.filter((stretch) => stretch.rows.length === payload.signals);
/** Every signal at even steps through a recording that is too long to hold whole, or else null. */
const thinned = payload.thinned && unpackStretch(payload.thinned);

const samplesOf = (component, stretch) => stretch.rows[component.signal - stretch.first];
const stretchesOf = (component) => stretches.filter((stretch) => samplesOf(component, stretch));

/**
 * Join the samples that `read` gives for each stretch into times and values. Null breaks a line.
 * Between the stretches come those of `filler`, if there is one.
 */
function joinStretches(some, read, filler = null) {
  const times = [];
  const values = [];
  const fillerSamples = filler && read(filler);

  function append({ start, step }, samples, from, to) {
    for (let at = Math.ceil((from - start) / step); start + at * step < to; at++) {
      times.push(timeOf(start + at * step));
      values.push(Number.isNaN(samples[at]) ? null : samples[at]);
    }
  }

  function bridge(from, to) {
    if (filler) {
      append(filler, fillerSamples, from, to);
    } else if (from < to) {
      times.push(timeOf(from));
      values.push(null);
    }
  }

  let next = 0;
  for (const stretch of some) {
    bridge(next, stretch.start);
    append(stretch, read(stretch), Math.max(next, stretch.start), stretch.stop);
    next = Math.max(next, stretch.stop);
  }
  bridge(next, payload.length);
  return [times, values];
}

function timeCourse(component) {
  return joinStretches(stretchesOf(component), (stretch) => samplesOf(component, stretch));
}

/** Return some components' signals, each with its weight in a channel. */
const termsOf = (some, channel) => some.map(({ signal, weights }) => [signal, weights[channel]]);

/** Add up such terms in a stretch, in the channel's standard deviations. */
function sumOf(terms, stretch) {
  const sum = new Float64Array(stretch.rows[0].length);
  for (const [signal, weight] of terms) {
    const samples = stretch.rows[signal];
    for (let at = 0; at < sum.length; at++) sum[at] += weight * samples[at];
  }
  return sum;
}

/** Return the terms that cancel what the other components predict of some, as `remove` does. */
function sharedNoise(terms) {
  const { covariance } = payload;
  if (!covariance) return [];
  const kept = [...covariance.keys()].filter((at) => !terms.some(([signal]) => signal === at));
  // The normal equations of the regression, solved by Gauss and Jordan's elimination.
  const rows = kept.map((one) => [
    ...kept.map((other) => covariance[one][other]),
    terms.reduce((sum, [signal, weight]) => sum + weight * covariance[one][signal], 0),
  ]);
  rows.forEach((pivot, column) => {
    for (const row of rows.filter((other) => other !== pivot)) {
      const factor = row[column] / pivot[column];
      pivot.forEach((value, at) => (row[at] -= factor * value));
    }
  });
  return kept.map((signal, at) => [signal, -rows[at].at(-1) / rows[at][at]]);
}

/** Return the times and values of a channel without some components, in its own unit. */
function channelWithout(removed, channel) {
  const all = termsOf(components, channel);
  const gone = termsOf(removed, channel);
  gone.push(...sharedNoise(gone));

  function read(stretch) {
    // The channels follow the sources among the signals, unless the sources add up to them.
    const own = stretch.rows[components.length + channel] ?? sumOf(all, stretch);
    const part = sumOf(gone, stretch);
    return part.map((value, at) => (own[at] - value) * channels[channel].size);
  }
  return joinStretches(fullStretches, read, thinned);
}

/** Write a number to so many digits, with an exponent only if it is very large or small. */
function figure(value, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const extreme = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9);
  return (extreme ? rounded.toExponential() : String(rounded)).replaceAll("-", "−");
}

/** Write a time to within a tenth of a second, or more finely if a view of this span needs it. */
function clock(time, span) {
  const decimals = payload.rate ? clamp(Math.ceil(2 - Math.log10(span)), 1, 12) : 0;
  return time.toFixed(decimals);
}

function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/** Make an element. Its text is never read as HTML. */
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

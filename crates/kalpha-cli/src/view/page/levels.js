// The window of values that are shown as greys, and the histogram on which it is set.

import { button, canvas, cleared, colour, input, press, shortNumber } from "./dom.js";

const BARS = 128;
/** An automatic window is kept while its ends stay within this share of its width, so that two results can be compared. */
const STEADY = 0.3;
/** An end of the window is taken hold of within this many pixels. */
const GRIP = 10;

export class Levels {
  black = 0;
  white = 1;
  /** Whether the window follows the values, since the user has not set it. */
  isAutomatic = true;
  /** @type {Float32Array} */
  sample = new Float32Array();

  /** @param {() => void} redraw Draws the pictures that have these levels. */
  constructor(redraw) {
    this.redraw = redraw;
  }

  quantile(/** @type {number} */ share) {
    return this.sample[Math.round(share * (this.sample.length - 1))] ?? 0;
  }

  /** The window that suits the values. */
  fitting() {
    const black = this.quantile(0.005);
    const white = this.quantile(0.998);
    return white > black ? [black, white] : [black, black + (this.quantile(1) - black || 1)];
  }

  /** Takes the values of a new picture, which are in rising order. An automatic window follows them, if it `mayMove`. */
  follow(/** @type {Float32Array} */ sample, mayMove = true) {
    const isFirst = this.sample.length === 0;
    this.sample = sample;
    const [black, white] = this.fitting();
    const drift = Math.max(Math.abs(black - this.black), Math.abs(white - this.white));
    if (this.isAutomatic && mayMove && (isFirst || drift > STEADY * (this.white - this.black))) {
      this.black = black;
      this.white = white;
    }
    drawHistogram();
  }

  /** Forgets the values, so that the next picture sets the window. */
  reset() {
    this.isAutomatic = true;
    this.sample = new Float32Array();
  }

  set(/** @type {number} */ black, /** @type {number} */ white, isAutomatic = false) {
    if (white > black && Number.isFinite(white - black)) {
      this.black = black;
      this.white = white;
      this.isAutomatic = isAutomatic;
      this.redraw();
    }
    drawHistogram();
  }
}

let shown = new Levels(() => {});
/** The values at both ends of the histogram. They stay the same during a drag. */
let span = [0, 1];
/** @type {{part: "black" | "white" | "both", value: number} | null} */
let drag = null;
const histogram = canvas("histogram");

/** Lets the histogram show and set these levels. */
export function showLevels(/** @type {Levels} */ levels) {
  shown = levels;
  drawHistogram();
}

export function fitLevels() {
  const [black, white] = shown.fitting();
  shown.set(black, white, true);
}

const placeOf = (/** @type {number} */ value) =>
  ((value - span[0]) / (span[1] - span[0])) * histogram.clientWidth;
const valueAt = (/** @type {number} */ x) => span[0] + (x / histogram.clientWidth) * (span[1] - span[0]);

function drawHistogram() {
  if (drag === null) {
    const least = Math.min(shown.quantile(0.0002), shown.black);
    const most = Math.max(shown.quantile(0.9998), shown.white);
    span = [least - 0.05 * (most - least), most + 0.05 * (most - least)];
  }
  const width = histogram.clientWidth;
  const height = histogram.clientHeight;
  const counts = new Float64Array(BARS);
  for (const value of shown.sample) {
    const bar = Math.floor(((value - span[0]) / (span[1] - span[0])) * BARS);
    if (bar >= 0 && bar < BARS) counts[bar] += 1;
  }
  const context = cleared(histogram);
  const left = placeOf(shown.black);
  const right = placeOf(shown.white);
  context.fillStyle = colour("field");
  context.fillRect(left, 0, right - left, height);
  context.fillStyle = colour("quiet");
  const tallest = Math.log1p(Math.max(...counts));
  counts.forEach((count, bar) => {
    context.fillRect(
      (bar * width) / BARS,
      height,
      width / BARS + 0.3,
      (-height * Math.log1p(count)) / tallest,
    );
  });
  context.fillStyle = colour("accent");
  for (const end of [left, right]) context.fillRect(end - 1, 0, 2, height);
  for (const [id, value] of Object.entries({ black: shown.black, white: shown.white }))
    input(id).value = shortNumber(value);
  press(button("automatic-levels"), shown.isAutomatic);
}

histogram.addEventListener("pointerdown", (event) => {
  const isBetween =
    event.offsetX > placeOf(shown.black) + GRIP && event.offsetX < placeOf(shown.white) - GRIP;
  const value = valueAt(event.offsetX);
  const nearer = value < (shown.black + shown.white) / 2 ? "black" : "white";
  drag = { part: isBetween ? "both" : nearer, value };
  histogram.setPointerCapture(event.pointerId);
});
histogram.addEventListener("pointermove", (event) => {
  if (drag === null) return;
  const value = valueAt(event.offsetX);
  const move = value - drag.value;
  drag.value = value;
  if (drag.part === "both") shown.set(shown.black + move, shown.white + move);
  else if (drag.part === "black") shown.set(value, shown.white);
  else shown.set(shown.black, value);
});
histogram.addEventListener("lostpointercapture", () => {
  drag = null;
  drawHistogram();
});
const typed = (/** @type {string} */ id) => Number.parseFloat(input(id).value.replace(",", "."));
input("black").addEventListener("change", () => shown.set(typed("black"), shown.white));
input("white").addEventListener("change", () => shown.set(shown.black, typed("white")));
button("automatic-levels").addEventListener("click", fitLevels);
new ResizeObserver(drawHistogram).observe(histogram);

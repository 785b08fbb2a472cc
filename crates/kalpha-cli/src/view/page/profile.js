// The plot of a picture's values along a line.

import { canvas, cleared, colour, shortNumber } from "./dom.js";

const plot = canvas("profile");
/** The room for the labels at the left, in pixels. */
const MARGIN = 64;

/** A length in metres, in the unit that suits it. */
export function lengthInWords(/** @type {number} */ metres) {
  if (metres >= 0.9995e-3) return `${shortNumber(metres * 1e3)} mm`;
  return metres >= 0.9995e-6 ? `${shortNumber(metres * 1e6)} µm` : `${shortNumber(metres * 1e9)} nm`;
}

export function hideProfile() {
  plot.hidden = true;
}

/**
 * @param {import("./picture.js").Picture} picture
 * @param {import("./pane.js").Stroke} line
 * @param {number | null} voxelSize In metres.
 */
export function drawProfile(picture, { from, to }, voxelSize) {
  plot.hidden = false;
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const steps = Math.max(1, Math.ceil(length));
  const values = Array.from({ length: steps + 1 }, (_, step) =>
    picture.valueAt(
      from.x + 0.5 + ((to.x - from.x) * step) / steps,
      from.y + 0.5 + ((to.y - from.y) * step) / steps,
    ),
  );
  const finite = values.filter(Number.isFinite);
  const least = finite.reduce((one, other) => Math.min(one, other), Infinity);
  const most = finite.reduce((one, other) => Math.max(one, other), -Infinity);
  const width = plot.clientWidth - MARGIN;
  const height = plot.clientHeight - 14;

  const context = cleared(plot);
  context.fillStyle = colour("field");
  context.fillRect(MARGIN, 0, width, height);
  context.strokeStyle = colour("warning");
  context.beginPath();
  values.forEach((value, step) => {
    context.lineTo(
      MARGIN + (width * step) / steps,
      2 + ((height - 4) * (most - value)) / (most - least || 1),
    );
  });
  context.stroke();
  context.fillStyle = colour("quiet");
  context.textAlign = "right";
  context.fillText(shortNumber(most), MARGIN - 5, 9);
  context.fillText(shortNumber(least), MARGIN - 5, height);
  const words = `${length.toFixed(1)} voxels${voxelSize === null ? "" : `, ${lengthInWords(length * voxelSize)}`}`;
  context.fillText(words, MARGIN + width, height + 12);
  plot.title = `${words}, with values from ${shortNumber(least)} to ${shortNumber(most)}`;
}

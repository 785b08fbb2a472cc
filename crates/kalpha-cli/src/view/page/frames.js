// The scan's own data: its views, flats, darks and sinograms.

import { button, element, input, make, press, shortNumber } from "./dom.js";
import { Levels } from "./levels.js";
import { Pane } from "./pane.js";
import { Picture } from "./picture.js";
import { announce, listen, state } from "./state.js";

/** For each kind of image: its button, what its number counts, and the key of their count. */
const KINDS = {
  views: { title: "Views", counted: "View", countKey: "views" },
  flats: { title: "Flats", counted: "Flat", countKey: "flats" },
  darks: { title: "Darks", counted: "Dark", countKey: "darks" },
  sinograms: { title: "Sinograms", counted: "Row", countKey: "rows" },
};
/** @typedef {keyof typeof KINDS} Kind */

/** @type {Kind} */
let kind = "views";
/** The numbers of views, flats, darks and rows. @type {Record<string, number>} */
let counts = {};
/** The number that is shown of each kind. @type {Partial<Record<Kind, number>>} */
let numbers = {};
/** What the counts and the picture were fetched for. */
let countsKey = "";
let pictureKey = "";
const slider = input("frame-slider");
const correctedBox = input("frame-corrected");

export const levels = new Levels(() => pane.draw());

const pane = new Pane(element("frame-pane"), "The frame", {
  levels,
  tool: () => "crosshair",
  moveCrosshair: (point) => {
    pane.crosshair = point;
    pane.hasCrosshair = true;
    pane.draw();
  },
  step: (frames) => choose(number() + frames),
  point: ({ x, y }) => {
    const where = `${kind === "sinograms" ? "view" : "row"} ${y}, column ${x}`;
    element("readout").textContent =
      pane.picture === null ? "" : `${where}\n${shortNumber(pane.picture.valueAt(x, y))}`;
  },
  stroke: () => {},
});
pane.hasCrosshair = false;
pane.unit = "pixels";

const kindButtons = /** @type {Kind[]} */ (Object.keys(KINDS)).map((own) => {
  const made = make("button", { id: `kind-${own}` }, KINDS[own].title);
  made.addEventListener("click", () => {
    kind = own;
    choose(number());
  });
  element("frame-kinds").append(made);
  return { own, made };
});

const count = () => counts[KINDS[kind].countKey] ?? 1;
const number = () =>
  Math.min(numbers[kind] ?? (kind === "sinograms" ? Math.floor(count() / 2) : 0), Math.max(count() - 1, 0));
const canBeCorrected = () => kind === "views" || kind === "sinograms";

function choose(/** @type {number} */ chosen) {
  numbers[kind] = Math.max(chosen, 0);
  showControls();
  announce("view");
}

function showControls() {
  for (const { own, made } of kindButtons) {
    press(made, own === kind);
    made.disabled = counts[KINDS[own].countKey] === 0;
  }
  slider.max = String(count() - 1);
  slider.value = String(number());
  element("frame-label").textContent = `${KINDS[kind].counted} ${number()} of ${count()}`;
  correctedBox.disabled = !canBeCorrected();
}

/** The kind of values that the levels were last fitted to. */
let levelsKey = "";

/** @returns {Generator<import("./refresh.js").Look>} */
export function* wantedFrame() {
  const { subject } = state;
  if (countsKey !== JSON.stringify(subject)) {
    /** @type {import("./refresh.js").Look["take"]} */
    const take = ({ header }) => {
      counts = header.frames ?? {};
      countsKey = JSON.stringify(subject);
      showControls();
    };
    yield { subject, target: { kind: "contents" }, take };
  }
  const isCorrected = correctedBox.checked && canBeCorrected();
  const target =
    kind === "sinograms"
      ? { kind: "sinogram", row: number(), is_corrected: isCorrected }
      : { kind: "frame", set: kind, number: number(), is_corrected: isCorrected };
  const key = JSON.stringify([subject, target]);
  pane.markOutdated(key !== pictureKey);
  if (key === pictureKey) return;
  const withoutRings = kind === "views" && (subject.settings.rings ?? "none") !== "none";
  const treatment = isCorrected
    ? `attenuation${withoutRings ? ", without the ring filter" : ""}`
    : "as stored";
  const caption = `${KINDS[kind].counted} ${number()}, ${treatment}`;
  const ownLevelsKey = `${kind} ${isCorrected}`;
  /** @type {import("./refresh.js").Look["take"]} */
  const take = (reply) => {
    const picture = new Picture(reply);
    if (levelsKey !== ownLevelsKey) levels.reset();
    levelsKey = ownLevelsKey;
    levels.follow(picture.sample());
    pictureKey = key;
    pane.caption.textContent = caption;
    pane.markOutdated(false);
    pane.show(picture, { x: picture.columns * picture.bin, y: picture.rows * picture.bin });
  };
  yield { subject, target, take, isQuick: true };
}

slider.addEventListener("input", () => choose(Number(slider.value)));
correctedBox.addEventListener("change", () => announce("view"));
listen("subject", () => {
  kind = "views";
  numbers = {};
  levelsKey = "";
  pictureKey = "";
  pane.show(null, pane.size);
  button("as-volume").hidden = state.subject.inputs.length > 1;
  showControls();
});

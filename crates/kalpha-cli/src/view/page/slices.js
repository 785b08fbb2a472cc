// The three planes through the crosshair, with the tools that work on them.

import { button, clamp, element, make, press, shortNumber } from "./dom.js";
import { Levels } from "./levels.js";
import { Pane } from "./pane.js";
import { Picture } from "./picture.js";
import { drawProfile, hideProfile } from "./profile.js";
import { announce, changeSettings, listen, state } from "./state.js";

const AXES = ["z", "y", "x"];
/** For the plane that is square to each axis: the axis down its picture, and the axis across it. */
const PLANE_AXES = [
  [1, 2],
  [0, 2],
  [0, 1],
];
/** During a drag, a picture is sent with no longer side than this. */
const COARSE_SIDE = 1024;
/** The pictures of each plane that are kept, so that flicking needs no request. */
const KEPT_PICTURES = 4;
/** While a scan grows, the second vertical plane is fetched after no fewer milliseconds than these. */
const SECOND_PLANE_INTERVAL = 1500;
/** @type {Record<string, string>} */
const UNITS = { "per-voxel": " per voxel", "per-mm": " per mm", "per-cm": " per cm" };

/** The crosshair's z, y and x, counted from the volume's corner. It is null until the volume's shape is known. @type {number[] | null} */
let place = null;
/** @type {"crosshair" | "profile" | "crop"} */
let tool = "crosshair";
/** @type {import("./state.js").Settings | null} */
let pinned = null;
let showsPinned = false;
let hasOnePlane = false;
/** The last slice that was shown with the present settings. @type {Picture | null} */
let lastPresent = null;
/** What that slice was of, apart from its time. */
let lastTimelessKey = "";
/** The voxel whose value is shown. @type {{axis: number, point: import("./pane.js").Point} | null} */
let pointed = null;
/** The plane that the user has last worked in, which is fetched first. */
let firstAxis = 0;
/** When each plane has last come. */
const fetchedAt = AXES.map(() => -Infinity);
/** For each plane, its last pictures by what they show. @type {Map<string, Picture>[]} */
const kept = AXES.map(() => new Map());

export const levels = new Levels(() => {
  panes.forEach((pane) => pane.draw());
  element("rendering-canvas").dispatchEvent(new Event("levels"));
});

const panes = AXES.map((name, axis) => {
  const [down, across] = PLANE_AXES[axis];
  return new Pane(element("planes"), `The plane of constant ${name}`, {
    levels,
    tool: () => tool,
    moveCrosshair: ({ x, y }) => moveTo({ [down]: y, [across]: x }),
    step: (slices) => {
      firstAxis = axis;
      moveTo({ [axis]: (place?.[axis] ?? 0) + slices });
    },
    point: (point) => {
      pointed = { axis, point };
      showValue();
    },
    stroke: (stroke, hasEnded) => takeStroke(axis, stroke, hasEnded),
  });
});

const placeFields = AXES.map((name, axis) => {
  const field = make("input", { type: "number", id: `place-${name}` });
  field.addEventListener("change", () =>
    moveTo({ [axis]: Math.round(Number(field.value)) - (state.layout?.origin[axis] ?? 0) }),
  );
  element("place").append(make("label", {}, name, field));
  return field;
});

/** The subject with the pinned settings while those are shown, and else with the present ones. */
export const shownSubject = () =>
  showsPinned && pinned !== null ? { ...state.subject, settings: pinned } : state.subject;
const keyOf = (/** @type {number} */ axis) => JSON.stringify([shownSubject(), place?.[axis]]);

const showsOnePlane = () => hasOnePlane || state.layout?.shape[0] === 1;

/** The y and the x of the crosshair. */
export const crosshairInSlice = () => place?.slice(1) ?? [0, 0];

/** Moves the crosshair along the axes that have a new index. */
function moveTo(/** @type {Record<number, number>} */ indices) {
  const { layout } = state;
  if (layout === null || place === null) return;
  place = place.map((index, axis) => clamp(indices[axis] ?? index, 0, layout.shape[axis] - 1));
  showKept();
  announce("view");
}

/** The place along an axis that stays where it is, whatever the size of the slices. */
function middleOf(/** @type {import("./state.js").Layout} */ layout, /** @type {number} */ axis) {
  return axis === 0 ? 0 : Number(layout.automatic?.size ?? 0) / 2;
}

/** Takes the shape of the volume. The crosshair stays on the same part of the sample, though the box, the size or the binning changes. */
function takeLayout(/** @type {import("./state.js").Layout} */ layout) {
  const old = state.layout;
  const scale = (old?.bin ?? 1) / (layout.bin ?? 1);
  place = layout.shape.map((length, axis) => {
    if (old === null || place === null) return Math.floor(length / 2);
    const fromAxis = place[axis] + 0.5 + old.origin[axis] - middleOf(old, axis);
    return clamp(Math.floor(fromAxis * scale + middleOf(layout, axis)) - layout.origin[axis], 0, length - 1);
  });
  state.layout = layout;
  element("planes").classList.toggle("has-one-plane", showsOnePlane());
  announce("layout");
}

/** Shows each plane's picture if it is at hand. Otherwise the last one stays, and is marked as outdated. */
function showKept() {
  const lead = kept[0].get(keyOf(0));
  if (lead?.layout !== undefined && lead !== panes[0].picture) {
    // Flicking comes back to a picture that has had its say on the greys.
    const isNew = !showsPinned && lead !== lastPresent;
    // The volumes of a time series share their greys.
    const timelessKey = JSON.stringify([{ ...state.subject, time: 0 }, place?.[0]]);
    levels.follow(lead.sample(), isNew && (lead.layout.times === null || timelessKey !== lastTimelessKey));
    lastTimelessKey = timelessKey;
    if (!showsPinned) lastPresent = lead;
    state.warnings = lead.warnings;
    takeLayout(lead.layout);
  }
  panes.forEach((pane, axis) => {
    const [down, across] = PLANE_AXES[axis];
    const picture = kept[axis].get(keyOf(axis));
    pane.markOutdated(picture === undefined);
    if (place === null || state.layout === null) return;
    const index = place[axis] + state.layout.origin[axis];
    placeFields[axis].value = String(index);
    pane.crosshair = { x: place[across], y: place[down] };
    if (picture?.layout !== undefined) {
      const notes = [showsPinned ? ", pinned" : "", picture.bin > 1 ? `, binned by ${picture.bin}` : ""];
      pane.caption.textContent = `${AXES[axis]} = ${index}${notes.join("")}`;
      pane.voxelSize = picture.layout.voxel_size?.[across] ?? null;
      pane.show(picture, { x: picture.layout.shape[across], y: picture.layout.shape[down] });
    }
    if (pane.stroke?.kind === "profile" && pane.picture !== null)
      drawProfile(pane.picture, pane.stroke, pane.voxelSize);
    pane.draw();
  });
  showValue();
}

function isPinned(/** @type {string} */ key, /** @type {number} */ axis) {
  return key === JSON.stringify([{ ...state.subject, settings: pinned }, place?.[axis]]);
}

function keep(/** @type {number} */ axis, /** @type {string} */ key, /** @type {Picture} */ picture) {
  kept[axis].delete(key);
  kept[axis].set(key, picture);
  const oldest = [...kept[axis].keys()].find((own) => !isPinned(own, axis));
  if (kept[axis].size > KEPT_PICTURES && oldest !== undefined) kept[axis].delete(oldest);
}

/**
 * The look at one plane, unless it is at hand.
 * @param {number} axis
 * @param {boolean} mayBeCoarse
 * @param {() => void} succeed
 * @returns {import("./refresh.js").Look[]}
 */
function lookAtPlane(axis, mayBeCoarse, succeed) {
  const present = kept[axis].get(keyOf(axis));
  if (present !== undefined && (mayBeCoarse || present.bin === 1)) {
    succeed();
    return [];
  }
  const subject = shownSubject();
  const asked = place;
  /** @type {import("./refresh.js").Look["take"]} */
  const take = (reply) => {
    const picture = new Picture(reply);
    fetchedAt[axis] = performance.now();
    const shape = picture.layout?.shape ?? [1, 1, 1];
    const index = asked === null ? Math.floor(shape[axis] / 2) : Math.min(asked[axis], shape[axis] - 1);
    keep(axis, JSON.stringify([subject, index]), picture);
    if (picture.layout !== undefined) takeLayout(picture.layout);
    // During a drag the settings have moved on already, but this is still the newest picture that there is.
    if (!kept[axis].has(keyOf(axis))) {
      const [down, across] = PLANE_AXES[axis];
      panes[axis].show(picture, { x: shape[across], y: shape[down] });
    }
    showKept();
    succeed();
  };
  const target = { kind: "plane", axis, place: asked, most_side: mayBeCoarse ? COARSE_SIDE : null };
  return [{ subject, target, take, isQuick: axis === 0 || mayBeCoarse }];
}

/**
 * The look at the slice through the crosshair. A change of the volume's shape may move the crosshair, and a second look follows.
 * @returns {Generator<import("./refresh.js").Look, boolean>} Whether the settings give a slice.
 */
export function* wantedSlice() {
  let hasSlice = true;
  for (let attempt = 0; attempt < 2 && hasSlice; attempt++) {
    hasSlice = false;
    yield* lookAtPlane(0, state.isDragging, () => (hasSlice = true));
  }
  return hasSlice;
}

/** @returns {Generator<import("./refresh.js").Look>} */
export function* wantedVerticalPlanes() {
  let hasPlane = !showsOnePlane();
  // A plane of a growing scan is made anew for each request, so a coarse one would come no sooner.
  const atRest = state.isGrowing ? [false] : [true, false];
  const [first, second] = firstAxis === 2 ? [2, 1] : [1, 2];
  // While frames pour in, the plane that the user has last worked in must not wait for the other each time.
  const isSecondDue = !state.hasGrown || performance.now() > fetchedAt[second] + SECOND_PLANE_INTERVAL;
  for (const mayBeCoarse of state.isDragging ? [true] : atRest) {
    for (const axis of isSecondDue ? [first, second] : [first]) {
      if (!hasPlane) return;
      hasPlane = false;
      yield* lookAtPlane(axis, mayBeCoarse, () => (hasPlane = true));
    }
  }
}

function showValue() {
  if (pointed === null || place === null || state.tab !== "slices") return;
  const { axis, point } = pointed;
  const { x, y } = point;
  const { picture, size } = panes[axis];
  element("readout").textContent = "";
  if (picture?.layout === undefined || x >= size.x || y >= size.y) return;
  const [down, across] = PLANE_AXES[axis];
  const { origin, units } = picture.layout;
  const where = place
    .with(down, y)
    .with(across, x)
    .map((index, own) => `${AXES[own]} ${index + origin[own]}`);
  element("readout").textContent =
    `${where.join(", ")}\n${shortNumber(picture.valueAt(x, y))}${UNITS[units ?? ""] ?? ""}`;
}

/**
 * @param {number} axis
 * @param {import("./pane.js").Stroke | null} stroke
 * @param {boolean} hasEnded
 */
function takeStroke(axis, stroke, hasEnded) {
  for (const other of panes.filter((_, own) => own !== axis)) other.stroke = null;
  hideProfile();
  if (stroke?.kind === "crop" && hasEnded) {
    panes[axis].stroke = null;
    crop(axis, stroke);
  }
  showKept();
}

/** Turns a box in one plane into the options `rows` and `box`. */
function crop(/** @type {number} */ axis, /** @type {import("./pane.js").Stroke} */ { from, to }) {
  if (state.layout === null) return;
  const { shape, origin, first_row: firstRow = 0, bin = 1 } = state.layout;
  const [down, across] = PLANE_AXES[axis];
  const spans = shape.map((length) => [0, length]);
  spans[down] = [Math.min(from.y, to.y), Math.max(from.y, to.y) + 1];
  spans[across] = [Math.min(from.x, to.x), Math.max(from.x, to.x) + 1];
  const box = [1, 2].map((own) => spans[own].map((end) => end + origin[own]).join(":")).join(",");
  const rows = spans[0].map((end) => firstRow + end * bin).join(":");
  changeSettings(axis === 0 ? { box } : { box, rows });
  chooseTool("crosshair");
}

export function chooseTool(/** @type {typeof tool} */ chosen) {
  tool = chosen === "crop" && state.subject.is_volume ? tool : chosen;
  for (const name of ["crosshair", "profile", "crop"]) press(button(`tool-${name}`), name === tool);
}

export function pin() {
  if (state.subject.is_volume) return;
  pinned = state.subject.settings;
  const words = Object.entries(pinned).map(([key, word]) => `--${key} ${word}`.trim());
  button("flick").title =
    `Switch to the pinned result and back (F). It has ${words.join(" ") || "no options"}`;
  showPinned(false);
}

export function flick() {
  showPinned(pinned !== null && !showsPinned);
  announce("view");
}

function showPinned(/** @type {boolean} */ isShown) {
  showsPinned = isShown;
  button("flick").disabled = pinned === null;
  press(button("flick"), showsPinned);
  showKept();
}

for (const name of /** @type {const} */ (["crosshair", "profile", "crop"])) {
  button(`tool-${name}`).addEventListener("click", () => chooseTool(name));
}
button("pin").addEventListener("click", pin);
button("flick").addEventListener("click", flick);
button("uncrop").addEventListener("click", () => changeSettings({ box: null, rows: null }));
button("one-plane").addEventListener("click", () => {
  hasOnePlane = !hasOnePlane;
  press(button("one-plane"), hasOnePlane);
  element("planes").classList.toggle("has-one-plane", showsOnePlane());
  announce("view");
});
listen("settings", () => {
  // The same settings may give another picture later, since a file that they name can change.
  kept.forEach((pictures, axis) => {
    for (const key of pictures.keys()) if (!isPinned(key, axis)) pictures.delete(key);
  });
  const { box, rows } = state.subject.settings;
  button("uncrop").hidden = box === undefined && rows === undefined;
  showPinned(false);
});
listen("subject", () => {
  place = null;
  pointed = null;
  pinned = null;
  for (const field of placeFields) field.value = "";
  kept.forEach((pictures) => pictures.clear());
  for (const pane of panes) {
    pane.stroke = null;
    pane.caption.textContent = "";
    pane.show(null, pane.size);
  }
  hideProfile();
  levels.reset();
  chooseTool("crosshair");
});

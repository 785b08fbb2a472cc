// What the checks of the scan have found, each with a button for its remedy, and the other warnings.

import { element, make } from "./dom.js";
import { changeSettings, listen, state } from "./state.js";

/**
 * @typedef {{change: "set" | "unset" | "toggle" | "negate", key: string, word?: string}} Change
 * @typedef {{check: string, message: string, stops: boolean, remedy: Change[]}} Finding
 */

/** It is null while the scan has not been checked under the present settings. @type {Finding[] | null} */
let findings = null;
let checkedKey = "";
let checkedAt = 0;
let shownKey = "";
/** A scan that is being written is checked again after this many milliseconds. */
const LIVE_INTERVAL = 2000;

/** The word that an option has after a change, or null if it is then left out. */
function wordAfter(/** @type {Change} */ { change, key, word = "" }) {
  const present = state.subject.settings[key] ?? "";
  if (change === "set") return word;
  if (change === "negate") return present.startsWith("-") ? present.slice(1) : `-${present}`;
  const items = present
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
  const toggled = items.includes(word) ? items.filter((item) => item !== word) : [...items, word];
  return (change === "toggle" && toggled.join(",")) || null;
}

/** A button that makes some changes, unless they would change nothing. Without a `title`, it names them. */
function buttonFor(/** @type {Change[]} */ changes, title = "") {
  const after = changes.map((change) => /** @type {const} */ ([change.key, wordAfter(change)]));
  const real = after.filter(([key, word]) => word !== (state.subject.settings[key] ?? null));
  const words = real.map(([key, word]) => (word === null ? `leave out --${key}` : `--${key} ${word}`.trim()));
  const made = make("button", {}, title || `Apply: ${words.join(", ")}`);
  made.addEventListener("click", () => changeSettings(Object.fromEntries(real)));
  return real.length > 0 ? [made] : [];
}

function card(/** @type {Finding} */ { check, message, stops, remedy }) {
  const ignoring = stops ? buttonFor([{ change: "toggle", key: "ignore", word: check }], "Ignore") : [];
  const title = make("h2", {}, stops ? `${check}: this stops the reconstruction` : check);
  const buttons = make("div", { className: "line" }, ...buttonFor(remedy), ...ignoring);
  return make(
    "div",
    { className: stops ? "finding stops" : "finding" },
    title,
    buttons,
    make("p", {}, message),
  );
}

function show() {
  const known = new Set(findings?.map(({ message }) => message));
  const warnings = new Set(
    [state.stall, ...(state.layout?.warnings ?? []), ...state.warnings].filter(
      (message) => message !== "" && !known.has(message),
    ),
  );
  // Cards that are made anew would take the keyboard's focus away.
  const key = JSON.stringify([findings, [...warnings], state.subject.settings]);
  if (key === shownKey) return;
  shownKey = key;
  const cards = [
    ...(findings ?? []),
    ...[...warnings].map((message) => ({ check: "warning", message, stops: false, remedy: [] })),
  ].map(card);
  const verdict = findings === null ? "The scan has not been checked." : "The checks have found nothing.";
  element("findings").replaceChildren(
    ...(cards.length > 0 ? cards : [make("p", { className: "quiet" }, verdict)]),
  );
}

/** @returns {Generator<import("./refresh.js").Look>} */
export function* wantedFindings() {
  const { subject } = state;
  const key = JSON.stringify([subject.inputs, subject.settings, state.isGrowing]);
  const isDue = key !== checkedKey || (state.isGrowing && performance.now() > checkedAt + LIVE_INTERVAL);
  if (subject.is_volume || state.isDragging || !isDue) return;
  const accept = (/** @type {Finding[] | null} */ found) => {
    findings = found;
    checkedKey = found === null ? "" : key;
    checkedAt = performance.now();
    show();
  };
  yield {
    subject,
    target: { kind: "findings" },
    take: ({ header }) => accept(header.findings),
    refuse: () => accept(null),
  };
}

listen("layout", show);
listen("subject", () => {
  findings = null;
  checkedKey = "";
  show();
});

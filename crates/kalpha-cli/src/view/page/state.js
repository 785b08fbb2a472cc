// What the page shows, and who hears of its changes.

/**
 * The word of each option that is given. That of a switch is empty.
 * @typedef {Record<string, string>} Settings
 * @typedef {"slices" | "frames" | "rendering"} Tab
 *
 * What is looked at.
 * @typedef {object} Subject
 * @property {string[]} inputs
 * @property {boolean} is_volume
 * @property {Settings} settings
 * @property {number} [time] The number of the volume, in a time series.
 * @property {number} [arrived] The number of views so far, while the scan is being written.
 *
 * The volume that the settings give. A finished volume has only the first six parts.
 * @typedef {object} Layout
 * @property {number[]} shape
 * @property {number | null} times The number of volumes, in a time series.
 * @property {number[]} origin The number of the first slice, and the corner of the box in a whole slice.
 * @property {number[] | null} voxel_size In metres.
 * @property {string | null} units
 * @property {string[]} warnings
 * @property {number} [first_row] The raw row of the first slice.
 * @property {number} [bin]
 * @property {Record<string, string | null>} [automatic] The word of each option whose value kalpha has chosen.
 * @property {boolean} [is_tilt_sought]
 * @property {string[]} [steps]
 */

export const state = {
  /** @type {Subject} */
  subject: { inputs: [], is_volume: false, settings: {} },
  /** @type {Tab | "chooser"} */
  tab: "chooser",
  /** @type {Layout | null} */
  layout: null,
  /** The warnings that came with the last slice. @type {string[]} */
  warnings: [],
  /** Whether the user is in the middle of a drag, so that a quick and coarse picture is the best one. */
  isDragging: false,
  /** Whether the scan is still being written. */
  isGrowing: false,
  /** Whether new views had come when the server was last asked. */
  hasGrown: false,
  /** Whether too few of its views have come for any picture. */
  awaitsViews: false,
  /** The reason why a scan that was followed will not become whole. */
  stall: "",
};

/**
 * `subject` means that another input was opened, and `view` that other pictures are wanted of the same one.
 * @typedef {"subject" | "settings" | "layout" | "view"} Topic
 */
const events = new EventTarget();

export function announce(/** @type {Topic} */ topic) {
  events.dispatchEvent(new Event(topic));
}

export function listen(/** @type {Topic} */ topic, /** @type {() => void} */ listener) {
  events.addEventListener(topic, listener);
}

/**
 * Gives some options new words. Null leaves an option out.
 * @param {Record<string, string | null>} changes
 */
export function changeSettings(changes) {
  const settings = { ...state.subject.settings };
  for (const [key, word] of Object.entries(changes)) {
    if (word === null) delete settings[key];
    else settings[key] = word;
  }
  state.subject = { ...state.subject, settings };
  announce("settings");
}

/** Says whether a drag goes on. Its end asks for the exact pictures. */
export function setDragging(/** @type {boolean} */ isDragging) {
  const hasEnded = state.isDragging && !isDragging;
  state.isDragging = isDragging;
  if (hasEnded) announce("view");
}

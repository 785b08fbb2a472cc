// Small helpers for the document. Text always enters it as text, and never as markup.

/**
 * The element with an id, which must be of the given class.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} with the id ${id}`);
  return found;
}

export const element = (/** @type {string} */ id) => find(id, HTMLElement);
export const button = (/** @type {string} */ id) => find(id, HTMLButtonElement);
export const input = (/** @type {string} */ id) => find(id, HTMLInputElement);
export const canvas = (/** @type {string} */ id) => find(id, HTMLCanvasElement);

/**
 * A new element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Shows a button as on or off.
 * @param {HTMLElement} toggle
 * @param {boolean} isOn
 */
export function press(toggle, isOn) {
  toggle.setAttribute("aria-pressed", String(isOn));
}

/**
 * Clears a canvas and gives it the pixels of the screen. The context counts in CSS pixels.
 * @param {HTMLCanvasElement} target
 */
export function cleared(target) {
  target.width = Math.round(target.clientWidth * devicePixelRatio);
  target.height = Math.round(target.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (target.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return context;
}

/** The value of one of the style sheet's colours, such as `accent`. */
export const colour = (/** @type {string} */ name) =>
  getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** A number with four digits. */
export const shortNumber = (/** @type {number} */ value) => String(Number(value.toPrecision(4)));

export const clamp = (/** @type {number} */ value, /** @type {number} */ least, /** @type {number} */ most) =>
  Math.min(Math.max(value, least), most);

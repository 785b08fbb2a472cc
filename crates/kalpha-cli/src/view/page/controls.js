// A control for each option of a reconstruction. The server lists the options, with the common ones first.

import { element, make } from "./dom.js";
import { changeSettings, listen, setDragging, state } from "./state.js";

/**
 * @typedef {object} Option
 * @property {string} key
 * @property {string} section
 * @property {string} help
 * @property {string | null} value_name A switch has none.
 * @property {string[]} choices The only words that it takes, if it is a choice.
 * @property {string[]} words The words that it takes beside numbers or files, such as `auto`.
 *
 * How a slider changes a number: by up to `reach` each way in steps with so many `decimals`, or by up to a `factor`.
 * @typedef {{reach: number, decimals: number} | {factor: number}} Slider
 */

/** By an option's key, or else by the name of its value. @type {Record<string, Slider>} */
const SLIDERS = {
  center: { reach: 12, decimals: 1 },
  "center-row": { reach: 50, decimals: 1 },
  tilt: { reach: 1, decimals: 2 },
  DEGREES: { reach: 3, decimals: 2 },
  LENGTH: { factor: 1.1 },
  ENERGY: { factor: 2 },
  X: { factor: 10 },
};
/** The options that are refused without another one, by the key of that one. They are left out together with it. @type {Record<string, string[]>} */
const DEPENDENTS = {
  rings: ["ring-width"],
  zingers: ["zinger-threshold"],
  bits: ["range"],
  "delta-beta": ["energy", "distance"],
};
const NUMBER_WITH_UNIT = /^\s*(-?\d+(?:\.(\d+))?(?:e-?\d+)?)\s*([a-zµ]*)\s*$/i;

/** The word of an option, or else the one that kalpha has chosen. */
function effectiveWord(/** @type {string} */ key) {
  const given = state.subject.settings[key];
  return given === undefined || given === "auto" ? (state.layout?.automatic?.[key] ?? "") : given;
}

function change(/** @type {string} */ key, /** @type {string | null} */ word) {
  const isOff = word === null || word === "none";
  const changes = {
    ...Object.fromEntries((isOff ? (DEPENDENTS[key] ?? []) : []).map((own) => [own, null])),
    [key]: word,
  };
  // Each new centre would start the search for the tilt anew, so the tilt that has been found is kept.
  if (key === "center" && word !== null && state.layout?.is_tilt_sought) changes.tilt = effectiveWord("tilt");
  if (key === "bin") Object.assign(changes, rebinned(Number(word ?? 1)));
  // A box counts from the slice's corner, which another size moves.
  if (key === "size") changes.box = null;
  changeSettings(changes);
}

/** The box and the size that keep their part of the sample under another binning. Both count in binned voxels. */
function rebinned(/** @type {number} */ bin) {
  const { settings } = state.subject;
  const scale = (Number(settings.bin ?? 1) || (state.layout?.bin ?? 1)) / bin;
  const keys = Number.isInteger(bin) && bin > 0 ? ["box", "size"].filter((key) => key in settings) : [];
  const scaled = (/** @type {string} */ number) => String(Math.floor(Number(number) * scale));
  return Object.fromEntries(keys.map((key) => [key, settings[key].replace(/\d+/g, scaled)]));
}

/** Opens the section of an option, and puts the keyboard in its field. */
export function goToControl(/** @type {string} */ key) {
  const field = element(`option-${key}`);
  field.closest("details")?.setAttribute("open", "");
  field.focus();
}

/** What an option is if it is left out: the value that kalpha has chosen, or else the short default of its help. */
function automaticText(/** @type {Option} */ { key, help }) {
  const stated = /\[default: ([^\s\]]+)\]/.exec(help)?.[1] ?? "";
  return (state.subject.settings[key] === undefined && state.layout?.automatic?.[key]) || stated;
}

/**
 * Each of the next four functions makes an element, and gives a function that shows the present settings in it.
 * @typedef {{field: HTMLElement, update: () => void}} Widget
 */

/** @returns {Widget} */
function checkbox(/** @type {Option} */ { key }) {
  const field = make("input", { type: "checkbox" });
  field.addEventListener("change", () => change(key, field.checked ? "" : null));
  return { field, update: () => (field.checked = key in state.subject.settings) };
}

/** @returns {Widget} */
function menu(/** @type {Option} */ option) {
  const automatic = make("option", { value: "" });
  const field = make(
    "select",
    {},
    automatic,
    ...option.choices.map((choice) => make("option", { value: choice }, choice)),
  );
  field.addEventListener("change", () => change(option.key, field.value || null));
  const update = () => {
    automatic.textContent = automaticText(option) === "" ? "auto" : `${automaticText(option)} (auto)`;
    field.value = state.subject.settings[option.key]?.toLowerCase() ?? "";
  };
  return { field, update };
}

/** @returns {Widget} */
function textField(/** @type {Option} */ option) {
  const { key } = option;
  const field = make("input", { spellcheck: false, autocomplete: "off" });
  let isEdited = false;
  const commit = () => {
    isEdited = false;
    change(key, field.value.trim() || null);
  };
  field.addEventListener("input", () => (isEdited = true));
  field.addEventListener("change", commit);
  field.addEventListener("keydown", (event) => {
    const sign = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    const parts = NUMBER_WITH_UNIT.exec(isEdited ? field.value : effectiveWord(key));
    if (sign === undefined || parts === null || parts[1].includes("e")) return;
    event.preventDefault();
    const decimals = parts[2]?.length ?? 0;
    field.value =
      (Number(parts[1]) + (sign * (event.shiftKey ? 10 : 1)) / 10 ** decimals).toFixed(decimals) + parts[3];
    commit();
  });
  const update = () => {
    const automatic = automaticText(option);
    const form = (option.value_name ?? "").replace(/^[XN]$/, "number").toLowerCase();
    field.placeholder = automatic === "" ? form : automatic === "auto" ? automatic : `${automatic} (auto)`;
    if (!isEdited) field.value = state.subject.settings[key] ?? "";
  };
  return { field, update };
}

/**
 * A slider about the present number. Once it is let go, its middle is the new number.
 * @returns {Widget}
 */
function slider(/** @type {Option} */ { key }, /** @type {Slider} */ kind) {
  const field = make("input", {
    type: "range",
    min: "-1",
    max: "1",
    step: "0.005",
    value: "0",
    id: `slider-${key}`,
    ariaLabel: `Change ${key}`,
  });
  /** The number and its unit when the drag began. @type {RegExpExecArray | null} */
  let start = null;
  field.addEventListener("input", () => {
    start ??= NUMBER_WITH_UNIT.exec(effectiveWord(key));
    if (start === null) return;
    const share = Number(field.value);
    const moved =
      "factor" in kind
        ? Number((Number(start[1]) * kind.factor ** share).toPrecision(4))
        : Number((Number(start[1]) + kind.reach * share).toFixed(kind.decimals));
    setDragging(true);
    change(key, `${moved}${start[3]}`);
  });
  const letGo = () => {
    start = null;
    field.value = "0";
    setDragging(false);
  };
  // A slider that ends where it began reports no change.
  for (const ending of ["change", "pointerup", "blur"]) field.addEventListener(ending, letGo);
  field.step = "factor" in kind ? "0.01" : String(10 ** -kind.decimals / kind.reach);
  return {
    field,
    update: () => (field.hidden = start === null && !NUMBER_WITH_UNIT.test(effectiveWord(key))),
  };
}

/** One line with an option's name, its field, and a button that leaves it out. */
function control(/** @type {Option} */ option) {
  const { key, value_name: valueName, choices, words } = option;
  const main = valueName === null ? checkbox(option) : choices.length > 0 ? menu(option) : textField(option);
  main.field.id = `option-${key}`;
  const reset = make("button", { ariaLabel: `Leave out ${key}`, title: "Leave this option out" }, "×");
  reset.addEventListener("click", () => change(key, null));
  const row = make(
    "div",
    { className: "control", title: option.help },
    make("label", { htmlFor: main.field.id }, key),
    main.field,
    reset,
  );
  const sliderKind = SLIDERS[key] ?? SLIDERS[valueName ?? ""];
  const widgets = sliderKind === undefined ? [main] : [main, slider(option, sliderKind)];
  row.append(...widgets.slice(1).map(({ field }) => field));
  if (words.length > 0 && sliderKind === undefined) {
    row.append(
      make("datalist", { id: `words-${key}` }, ...words.map((word) => make("option", { value: word }))),
    );
    main.field.setAttribute("list", `words-${key}`);
  }
  const update = () => {
    row.classList.toggle("is-given", key in state.subject.settings);
    widgets.forEach((widget) => widget.update());
  };
  return { row, update };
}

export function buildControls(/** @type {Option[]} */ options) {
  for (const section of new Set(options.map((option) => option.section))) {
    const own = options.filter((option) => option.section === section);
    const controls = own.map(control);
    const given = make("span");
    const isFirst = section === options[0].section;
    element("controls").append(
      make(
        "details",
        { open: isFirst },
        make("summary", {}, section, given),
        ...controls.map(({ row }) => row),
      ),
    );
    const update = () => {
      const keys = own.map(({ key }) => key).filter((key) => key in state.subject.settings);
      given.textContent = isFirst || keys.length === 0 ? "" : ` · ${keys.join(", ")}`;
      controls.forEach((one) => one.update());
    };
    listen("settings", update);
    listen("layout", update);
  }
}

// The viewer's page: it opens an input, switches between the tabs, and says in which order their pictures are fetched.

import { ask, messageOf } from "./api.js";
import { list, startChooser } from "./chooser.js";
import { buildControls } from "./controls.js";
import { button, element, press } from "./dom.js";
import { showError } from "./error.js";
import { wantedFindings } from "./findings.js";
import * as frames from "./frames.js";
import { isJobRunning, offerOutput, startJobs } from "./job.js";
import { fitLevels, showLevels } from "./levels.js";
import { startFollowing } from "./live.js";
import { refresh, setWanted } from "./refresh.js";
import { wantedCopy } from "./rendering.js";
import * as slices from "./slices.js";
import { announce, listen, state } from "./state.js";
import { stepTime } from "./time.js";

const TABS = /** @type {const} */ (["slices", "frames", "rendering"]);
/** The key under which the browser's tab keeps the subject, so that loading the page again loses no settings. */
const STORED_SUBJECT = `kalpha ${location.pathname}`;

/** The last subject of each scan that has been open, by its first input. The newest comes last. @type {Map<string, import("./state.js").Subject>} */
const tunedScans = new Map();

/** What the command line has given. */
const given = (await ask("start").catch((cause) => Promise.reject(showError(messageOf(cause))))).header;

/** @returns {Generator<import("./refresh.js").Look>} */
function* wanted() {
  if (state.tab === "chooser" || isJobRunning() || state.awaitsViews) return;
  const hasSlice = state.tab === "frames" ? yield* frames.wantedFrame() : yield* slices.wantedSlice();
  yield* wantedFindings();
  if (hasSlice && state.tab === "slices") yield* slices.wantedVerticalPlanes();
  if (hasSlice && state.tab === "rendering") yield* wantedCopy();
}

function showTab(/** @type {typeof state.tab} */ tab) {
  if (tab === "frames" && state.subject.is_volume) return;
  state.tab = tab;
  for (const name of [...TABS, "chooser"]) element(name).hidden = name !== tab;
  for (const name of TABS) press(button(`tab-${name}`), name === tab);
  for (const id of ["side", "measures"]) element(id).hidden = tab === "chooser";
  element("readout").textContent = "";
  showLevels(tab === "frames" ? frames.levels : slices.levels);
  if (tab === "chooser") list();
  refresh();
}

/** The last part of a path that is no pattern, without a dataset. */
function nameOf(/** @type {string} */ path) {
  return (
    path
      .split("::")[0]
      .split(/[/\\]/)
      .findLast((part) => part !== "" && !/[*?]|^\.+$/.test(part)) ?? "scan"
  );
}

/** Opens a subject. If it does not open, what was shown stays. */
async function open(/** @type {import("./state.js").Subject} */ subject) {
  let contents;
  try {
    contents = (await ask("look", { subject, target: { kind: "contents" } })).header;
  } catch (cause) {
    if (state.tab === "chooser") await list();
    return showError(messageOf(cause));
  }
  state.subject = { ...subject, is_volume: contents.is_volume };
  state.layout = null;
  state.warnings = [];
  const name = nameOf(subject.inputs[0]);
  element("name").textContent = name;
  element("name").title = subject.inputs[0];
  element("status").textContent = "";
  document.title = `${name} – kalpha`;
  document.body.classList.toggle("has-volume", contents.is_volume);
  element("tabs").hidden = false;
  button("back").hidden = !contents.is_volume || tunedScans.size === 0;
  button("tab-frames").hidden = contents.is_volume;
  const isGiven = subject.inputs[0] === given.subject.inputs[0];
  offerOutput((isGiven && given.output) || `${given.output_folder}${name.replace(/\.\w+$/, "")}_volume.h5`);
  announce("subject");
  announce("settings");
  showTab("slices");
}

function describeVolume() {
  if (state.layout === null) return;
  const { shape, steps = [] } = state.layout;
  const [depth, height, width] = shape;
  element("status").textContent = [
    `${depth} ${depth === 1 ? "slice" : "slices"} of ${height} x ${width}`,
    steps.join(" › "),
  ]
    .filter(Boolean)
    .join(" · ");
  element("status").title = element("status").textContent ?? "";
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  1: () => showTab("slices"),
  2: () => showTab("frames"),
  3: () => showTab("rendering"),
  ",": () => stepTime(-1),
  ".": () => stepTime(1),
  a: fitLevels,
  b: () => slices.chooseTool("crop"),
  c: () => slices.chooseTool("crosshair"),
  f: slices.flick,
  l: () => slices.chooseTool("profile"),
  p: slices.pin,
};

document.addEventListener("keydown", (event) => {
  const isTyping =
    event.target instanceof Element &&
    event.target.matches("select, input:not([type=range], [type=checkbox])");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!isTyping && !hasModifier && state.tab !== "chooser") SHORTCUTS[event.key.toLowerCase()]?.();
});
for (const name of TABS) button(`tab-${name}`).addEventListener("click", () => showTab(name));
button("choose").addEventListener("click", () => showTab("chooser"));
button("show-keys").addEventListener("click", () => document.querySelector("dialog")?.showModal());
button("as-volume").addEventListener("click", () =>
  open({ ...state.subject, is_volume: true, settings: {} }),
);
button("back").addEventListener("click", () => open([...tunedScans.values()][tunedScans.size - 1]));
listen("view", refresh);
listen("layout", describeVolume);
listen("settings", () => {
  if (!state.subject.is_volume) {
    tunedScans.delete(state.subject.inputs[0]);
    tunedScans.set(state.subject.inputs[0], state.subject);
  }
  sessionStorage.setItem(STORED_SUBJECT, JSON.stringify(state.subject));
  refresh();
});

setWanted(wanted);
startFollowing(given.follows);
buildControls(given.controls);
// Flags without an input are meant for whichever scan is chosen.
const usualSettings = given.subject.inputs.length === 0 ? given.subject.settings : {};
startChooser(given.folders, (path) =>
  open(tunedScans.get(path) ?? { inputs: [path], is_volume: false, settings: usualSettings }),
);
const first = JSON.parse(sessionStorage.getItem(STORED_SUBJECT) ?? "null") ?? given.subject;
await startJobs((path) => open({ inputs: [path], is_volume: true, settings: {} }));
if (first.inputs.length > 0) await open(first);
else showTab("chooser");

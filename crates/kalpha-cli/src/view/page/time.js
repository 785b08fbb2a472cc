// The slider that chooses one volume of a time series.

import { element, input } from "./dom.js";
import { announce, listen, setDragging, state } from "./state.js";

const slider = input("time-slider");

function show() {
  const times = state.layout?.times ?? null;
  element("time").hidden = times === null;
  if (times === null) return;
  slider.max = String(times - 1);
  slider.value = String(state.subject.time ?? 0);
  element("time-label").textContent = `Time ${slider.value} of ${times}`;
}

/** Goes so many volumes on, or back. */
export function stepTime(/** @type {number} */ steps) {
  if (element("time").hidden) return;
  slider.stepUp(steps);
  choose();
}

function choose() {
  state.subject = { ...state.subject, time: Number(slider.value) };
  show();
  announce("view");
}

slider.addEventListener("input", choose);
slider.addEventListener("pointerdown", () => setDragging(true));
for (const end of ["pointerup", "pointercancel"]) slider.addEventListener(end, () => setDragging(false));
listen("layout", show);
listen("subject", show);

// A scan that is still being written: asking how far it has come whenever the pictures have caught up.

import { ask, messageOf } from "./api.js";
import { element } from "./dom.js";
import { announce, listen, state } from "./state.js";

/** The milliseconds between two questions, while nothing new has arrived. */
const INTERVAL = 50;

/** @type {number | undefined} */
let timer;
let newestQuestion = 0;

/** @param {{views: number, planned: number | null, has_ended: boolean, failure: string | null}} arrival */
function describe({ views, planned, has_ended: hasEnded, failure }) {
  if (hasEnded) return failure === null ? "The scan is whole" : `Stopped after ${views} views`;
  if (views === 0) return "Waiting for the first views";
  return planned === null ? `Live: ${views} views` : `Live: ${views} of ${planned} views`;
}

function show(/** @type {string} */ text, failure = "") {
  element("arrival").hidden = text === "";
  element("arrival").textContent = text;
  element("arrival").classList.toggle("has-failed", failure !== "");
  if (state.stall !== failure) {
    state.stall = failure;
    announce("layout");
  }
}

async function askArrival() {
  clearTimeout(timer);
  const own = ++newestQuestion;
  let arrival;
  try {
    ({ arrival } = (await ask("arrival", { subject: state.subject })).header);
  } catch (cause) {
    arrival = { views: 0, has_ended: true, has_pictures: true, failure: messageOf(cause) };
  }
  if (own !== newestQuestion) return;
  show(arrival === null ? "" : describe(arrival), arrival?.failure ?? "");
  state.isGrowing = arrival !== null && !arrival.has_ended;
  document.body.classList.toggle("is-growing", state.isGrowing);
  const arrived = state.isGrowing ? arrival.views : undefined;
  const awaitsViews = state.isGrowing && !arrival.has_pictures;
  const hasPaused = state.hasGrown && state.subject.arrived === arrived;
  state.hasGrown = state.isGrowing && state.subject.arrived !== arrived;
  if (state.subject.arrived !== arrived || state.awaitsViews !== awaitsViews || hasPaused) {
    state.subject = { ...state.subject, arrived };
    state.awaitsViews = awaitsViews;
    announce("view");
  }
  if (state.isGrowing) timer = setTimeout(askWhenIdle, INTERVAL);
}

function askWhenIdle() {
  if (document.body.ariaBusy === "true") timer = setTimeout(askWhenIdle, INTERVAL / 5);
  else askArrival();
}

/** Follows each subject for as long as it grows. Only the input of a viewer that `follows` can. */
export function startFollowing(/** @type {boolean} */ follows) {
  if (!follows) return;
  // Other settings may make the server start reading anew.
  listen("settings", () => {
    state.awaitsViews = true;
    askArrival();
  });
}

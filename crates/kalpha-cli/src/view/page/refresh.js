// Fetching what the page lacks, one request after another, with the most wanted first.
//
// A change starts the sequence anew. The server then cancels the request that it is working on.

import { ask, messageOf, Refusal } from "./api.js";
import { element } from "./dom.js";
import { showError } from "./error.js";

/**
 * One thing to look at.
 * @typedef {object} Look
 * @property {import("./state.js").Subject} subject
 * @property {object} target
 * @property {(reply: {header: any, bytes: Uint8Array}) => void} take
 * @property {(message: string) => void} [refuse] Takes a refusal that is not to be shown over the picture.
 * @property {boolean} [isQuick] Whether a change waits a moment for it. Otherwise a long drag would show nothing.
 */

/** All of these are in milliseconds. */
const PATIENCE = 800;
const PROGRESS_INTERVAL = 300;
/** Another page on the same server may cancel this one's request. It is then made again after this long. */
const RETRY_DELAY = 1500;

/** @type {() => Iterable<Look>} */
let wanted = () => [];
let newestSequence = 0;
/** Until this time, a change waits for the request in hand. */
let patientUntil = 0;
/** The timer of a new sequence that waits for the request in hand. @type {number | undefined} */
let waiting;

/** Names the generator of all that the page lacks. It is asked for each look only when the one before has come. */
export function setWanted(/** @type {() => Iterable<Look>} */ generator) {
  wanted = generator;
}

export function refresh() {
  clearTimeout(waiting);
  waiting = setTimeout(runSequence, Math.max(0, patientUntil - performance.now()));
  document.body.ariaBusy = "true";
}

async function runSequence() {
  clearTimeout(waiting);
  waiting = undefined;
  const own = ++newestSequence;
  let error = "";
  for (const look of wanted()) {
    patientUntil = look.isQuick ? performance.now() + PATIENCE : 0;
    try {
      const reply = await ask("look", { subject: look.subject, target: look.target });
      if (own !== newestSequence) return;
      look.take(reply);
      if (look.refuse === undefined) showError(error);
    } catch (cause) {
      if (own !== newestSequence) return;
      if (cause instanceof Refusal && cause.isCancelled) {
        waiting ??= setTimeout(runSequence, RETRY_DELAY);
        return;
      }
      if (look.refuse !== undefined) look.refuse(messageOf(cause));
      else showError((error ||= messageOf(cause)));
    }
    patientUntil = 0;
    if (waiting !== undefined) return runSequence();
  }
  showError(error);
  document.body.ariaBusy = "false";
}

/** Shows how many of some steps are done, or with null hides the bar. */
export function showProgress(/** @type {number[] | null} */ progress) {
  const bar = element("progress");
  bar.hidden = progress === null;
  if (progress !== null && progress[1] > 0) bar.setAttribute("value", String(progress[0] / progress[1]));
  else bar.removeAttribute("value");
}

let wasBusy = false;
setInterval(async () => {
  const isBusy = document.body.ariaBusy === "true";
  const isLong = isBusy && wasBusy;
  if (wasBusy && !isBusy) showProgress(null);
  wasBusy = isBusy;
  const status = isLong ? await ask("status").catch(() => null) : null;
  if (status !== null && wasBusy) showProgress(status.header.progress);
}, PROGRESS_INTERVAL);

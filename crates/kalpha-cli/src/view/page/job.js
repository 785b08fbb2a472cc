// The whole volume: its command line, its settings file, and the job that writes it.

import { ask, messageOf } from "./api.js";
import { button, element, input, make } from "./dom.js";
import { showProgress } from "./refresh.js";
import { announce, listen, state } from "./state.js";

const STATUS_INTERVAL = 200;
const output = input("output");
let isRunning = false;
let newestCommand = 0;
/** @type {(path: string) => void} */
let openVolume = () => {};

export const isJobRunning = () => isRunning;

function tell(/** @type {string} */ message, hasFailed = false) {
  element("job-state").textContent = message;
  element("job-state").classList.toggle("has-failed", hasFailed);
}

/** The page's box takes the place of the command's flag. */
const tellFailure = (/** @type {string} */ message) =>
  tell(message.replace(/[Aa]dd --force/, "Tick Replace"), true);
const details = () => ({
  subject: state.subject,
  output: output.value.trim(),
  force: input("force").checked,
});

async function showCommand() {
  const own = ++newestCommand;
  if (state.subject.is_volume) return;
  const command = await ask("command", details()).then(
    ({ header }) => header.command,
    () => null,
  );
  if (own !== newestCommand) return;
  // A line may break between the words of the command, and not at their dashes.
  const words = (command ?? "These settings are not valid.").split(" ");
  element("command").replaceChildren(
    ...words.flatMap((/** @type {string} */ word) => [" ", make("span", {}, word)]).slice(1),
  );
  button("copy").disabled = command === null;
}

/** Shows the job's progress until it has ended. */
async function follow() {
  const { job, progress } = (await ask("status")).header;
  isRunning = job.state === "running";
  button("run").hidden = isRunning;
  button("cancel").hidden = !isRunning;
  showProgress(isRunning ? progress : null);
  if (isRunning) {
    tell(progress[1] > 0 ? `Reconstructing: ${progress[0]} of ${progress[1]}` : "Preparing…");
    await new Promise((resolve) => setTimeout(resolve, STATUS_INTERVAL));
    return follow();
  }
  if (job.state === "failed") tellFailure(job.message);
  if (job.state === "cancelled") tell("Cancelled. The same job goes on from what it has stored.");
  if (job.state === "done") {
    tell(`Wrote ${job.output} in ${job.seconds.toFixed(1)} s. `);
    const open = make("button", { id: "open-result" }, "Open it");
    open.addEventListener("click", () => openVolume(job.output));
    element("job-state").append(
      open,
      ...job.warnings.map((/** @type {string} */ warning) => make("p", { className: "quiet" }, warning)),
    );
  }
}

/** Runs what a button does, and shows its failure. */
function onClick(/** @type {string} */ id, /** @type {() => Promise<unknown>} */ action) {
  button(id).addEventListener("click", () => action().catch((cause) => tellFailure(messageOf(cause))));
}

onClick("run", async () => {
  await ask("start_job", details());
  await follow().finally(() => (isRunning = false));
  announce("view");
});
onClick("cancel", () => ask("cancel_job"));
onClick("copy", () =>
  navigator.clipboard.writeText(element("command").textContent ?? "").then(() => tell("Copied the command.")),
);
onClick("save", async () => {
  const path = `${details().output.replace(/(\.[a-z0-9]+|[/\\]+)$/i, "")}.toml`;
  await ask("save_settings", { ...details(), path });
  tell(`Saved ${path}, for kalpha recon --config.`);
});
output.addEventListener("input", showCommand);
listen("settings", showCommand);

/** Offers a name for the volume of an input that has just been opened. */
export function offerOutput(/** @type {string} */ path) {
  output.value = path;
  input("force").checked = false;
  tell("");
}

/**
 * Takes up a job that is running from before the page was loaded.
 * @param {(path: string) => void} open Shows a finished volume.
 */
export async function startJobs(open) {
  openVolume = open;
  if ((await ask("status")).header.job.state !== "running") return;
  // No input opens until the job has ended, so only its progress and its button can be shown.
  element("side").hidden = false;
  await follow();
}

// Choosing an input among the files of the viewer's folders, or the demo.

import { ask, messageOf } from "./api.js";
import { button, element, input, make } from "./dom.js";
import { showError } from "./error.js";

/** @type {(path: string) => void} */
let open = () => {};
/** @type {string[]} */
let roots = [];

function entry(/** @type {string} */ name, /** @type {string} */ kind, /** @type {() => void} */ action) {
  const made = make("button", {}, make("span", {}, name), make("span", { className: "quiet" }, kind));
  made.addEventListener("click", action);
  return make("li", {}, made);
}

export async function list(folder = roots[0]) {
  try {
    const { entries, parent, left_out: leftOut } = (await ask("list", { folder })).header;
    const ofEntry = (/** @type {{name: string, path: string, opens: boolean}} */ { name, path, opens }) =>
      opens ? entry(name, "", () => open(path)) : entry(`${name}/`, "folder", () => list(path));
    const above = parent === null ? roots.filter((root) => root !== folder) : [parent];
    const note =
      leftOut > 0
        ? `${leftOut} more are not listed. Type a name above.`
        : entries.length === 0
          ? "There are no scans here."
          : "";
    element("folder").textContent = folder;
    element("entries").replaceChildren(
      ...above.map((path) => entry(path === parent ? "../" : path, "folder", () => list(path))),
      ...entries.map(ofEntry),
      make("li", { className: "quiet" }, note),
    );
    showError("");
  } catch (cause) {
    showError(messageOf(cause));
  }
}

/**
 * @param {string[]} folders Those that the viewer was given.
 * @param {(path: string) => void} openInput
 */
export function startChooser(folders, openInput) {
  roots = folders;
  open = openInput;
}

button("demo").addEventListener("click", async () => {
  button("demo").disabled = true;
  await ask("demo").then(
    ({ header }) => open(header.path),
    (cause) => showError(messageOf(cause)),
  );
  button("demo").disabled = false;
});
element("typed-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = input("typed-input").value.trim();
  if (name !== "") open(name);
});

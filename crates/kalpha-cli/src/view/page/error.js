// The message that stands over the picture when something has been refused.

import { goToControl } from "./controls.js";
import { element, make } from "./dom.js";

let shown = "";

/** Each flag in the message becomes a button that leads to its control. An empty message hides the last one. */
export function showError(/** @type {string} */ message) {
  if (message === shown) return;
  shown = message;
  const part = (/** @type {string} */ text) => {
    const key = text.slice(2);
    const hasControl = text.startsWith("--") && document.getElementById(`option-${key}`) !== null;
    if (!hasControl || element("side").hidden) return text;
    const link = make("button", { title: "Go to this control" }, text);
    link.addEventListener("click", () => goToControl(key));
    return link;
  };
  element("error").replaceChildren(...message.split(/(--[a-z][a-z-]*)/).map(part));
  element("error").hidden = message === "";
}

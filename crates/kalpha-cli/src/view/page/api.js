// Requests to the server. `requests.rs` is the other side.

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {boolean} isCancelled Whether a newer request has taken this one's place.
   */
  constructor(message, isCancelled) {
    super(message);
    this.isCancelled = isCancelled;
  }
}

/**
 * Gives the JSON of the reply, and the bytes that follow it.
 * @param {string} request
 * @param {object} details
 * @returns {Promise<{header: any, bytes: Uint8Array}>}
 */
export async function ask(request, details = {}) {
  let buffer;
  try {
    const response = await fetch("api", { method: "POST", body: JSON.stringify({ request, ...details }) });
    if (!response.ok) throw new Error(response.statusText);
    buffer = await response.arrayBuffer();
  } catch {
    throw new Refusal(
      "kalpha view does not answer. If it has ended, start it again and open its new address",
      false,
    );
  }
  const length = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  if (header.error !== undefined) throw new Refusal(header.error, header.is_cancelled === true);
  return { header, bytes: new Uint8Array(buffer, 4 + length) };
}

export const messageOf = (/** @type {unknown} */ error) =>
  error instanceof Error ? error.message : String(error);

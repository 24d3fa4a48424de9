// Requests to the server, and the banner that says when the page has lost touch with it.

const banner = /** @type {HTMLElement} */ (document.getElementById("trouble"));

/** A request that was refused, or that got no answer. The message is a sentence for people. */
export class Failure extends Error {
  /**
   * @param {string} message
   * @param {boolean} wasRefused If not, the server may or may not have done what it was asked.
   */
  constructor(message, wasRefused) {
    super(message);
    this.wasRefused = wasRefused;
  }
}

/**
 * Fetches text, posting `body` as JSON if there is one.
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<string | Failure>}
 */
export async function ask(url, body) {
  const headers = { "content-type": "application/json" };
  try {
    const reply = await fetch(url, body && { method: "POST", headers, body: JSON.stringify(body) });
    const text = await reply.text();
    if (reply.ok) return text;
    const problem = parse(text).getElementById("problem")?.textContent;
    return new Failure(problem ?? `The server answered with status ${reply.status}.`, reply.status < 500);
  } catch {
    return new Failure("autobus did not answer.", false);
  }
}

/**
 * Shows the banner after a failure, and takes it away after anything else.
 * @param {string | Failure} reply
 * @returns {void}
 */
export function noteContact(reply) {
  banner.hidden = !(reply instanceof Failure);
  const text = reply instanceof Failure ? `${reply.message} This page may be out of date.` : "";
  if (banner.textContent !== text) banner.textContent = text;
}

/**
 * @param {string} text
 * @returns {HTMLElement}
 */
export function errorNotice(text) {
  const notice = document.createElement("p");
  return Object.assign(notice, { className: "notice error", role: "alert", textContent: text });
}

/**
 * @param {string} html
 * @returns {Document}
 */
export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/**
 * Calls `work` again and again while the page can be seen, each time after the last has finished.
 * @param {number} milliseconds
 * @param {() => Promise<unknown>} work
 * @returns {void}
 */
export function every(milliseconds, work) {
  setTimeout(async () => {
    if (!document.hidden) await work();
    every(milliseconds, work);
  }, milliseconds);
}

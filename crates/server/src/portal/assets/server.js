// Requests to the server, and the banner that says when they fail.

const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
let hasLostEdit = false;

/**
 * Fetches text, posting `body` as JSON if there is one. A failure is shown, and gives `undefined`.
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<string | undefined>}
 */
export async function ask(url, body) {
  const headers = { "content-type": "application/json" };
  try {
    const reply = await fetch(url, body && { method: "POST", headers, body: JSON.stringify(body) });
    const text = await reply.text();
    if (reply.ok) {
      // A page that refreshes itself must not hide that an edit was lost.
      if (body || !hasLostEdit) [trouble.hidden, hasLostEdit] = [true, false];
      return text;
    }
    trouble.textContent = parse(text).getElementById("problem")?.textContent ?? text;
  } catch {
    trouble.textContent = "autobus did not answer, so this page may be out of date.";
  }
  trouble.hidden = false;
  hasLostEdit ||= body !== undefined;
  return undefined;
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

// Requests to the server, and the banner that says when they fail.

const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));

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
    trouble.hidden = reply.ok;
    if (reply.ok) return text;
    trouble.textContent = parse(text).getElementById("problem")?.textContent ?? text;
  } catch {
    trouble.hidden = false;
    trouble.textContent = "autobus is not answering, so this page may be out of date.";
  }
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

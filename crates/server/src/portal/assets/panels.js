// Parts of a page that are fetched on their own: live ones, and slow ones that follow a form.

import { morph, morphChildren } from "./morph.js";
import { Failure, ask, errorNotice, noteContact, parse } from "./server.js";

let refreshes = 0;

/**
 * Brings each `data-live` element up to date from a new copy of the page.
 * @returns {Promise<void>}
 */
export async function refreshLive() {
  if (!document.querySelector("[data-live]")) return;
  const refresh = ++refreshes;
  const html = await ask(location.href);
  // A copy that was asked for before an edit would undo it on the screen.
  if (refresh !== refreshes) return;
  noteContact(html);
  if (html instanceof Failure) return;
  for (const wanted of parse(html).querySelectorAll("[data-live]")) {
    const shown = document.getElementById(wanted.id);
    if (shown && !shown.closest("form[aria-busy]")) morph(shown, wanted);
  }
}

/** @type {WeakSet<Element>} */
const loading = new WeakSet();

/**
 * Fills each `data-panel` element with what its address makes of the form's state.
 * @param {HTMLFormElement} form
 * @param {string} [which] A selector that narrows them down.
 * @returns {Promise<void>}
 */
export async function fillPanels(form, which = "") {
  for (const panel of form.querySelectorAll(`[data-panel]${which}`)) {
    if (loading.has(panel)) continue;
    loading.add(panel);
    panel.setAttribute("aria-busy", "true");
    for (let state; state !== form.dataset.state; ) {
      state = form.dataset.state;
      const html = await ask(panel.getAttribute("data-panel") ?? "", { state });
      panel.toggleAttribute("data-failed", html instanceof Failure);
      if (html instanceof Failure) panel.replaceChildren(errorNotice(html.message));
      else morphChildren(panel, parse(html).body);
    }
    panel.removeAttribute("aria-busy");
    loading.delete(panel);
  }
}

// Sends a form's edits to the server, in order, and shows the form that comes back.

import { morph } from "./morph.js";
import { ask, parse } from "./server.js";

/** How long typing must rest before it is sent. */
const REST_MILLISECONDS = 200;

/**
 * @param {HTMLFormElement} form
 * @param {() => void} onUpdate Called each time that the form has been patched.
 * @returns {void}
 */
export function connect(form, onUpdate) {
  /** @type {[name: string, value: string][]} */
  let edits = [];
  /** @type {HTMLButtonElement | undefined} The button whose work is not done yet. */
  let pressed;
  let isSending = false;
  let timer = 0;

  /** @returns {Promise<void>} */
  async function send() {
    if (isSending || edits.length === 0) return;
    const sent = edits;
    [edits, isSending] = [[], true];
    const body = { state: form.dataset.state, edits: [...secrets(form), ...sent] };
    const html = await ask(form.getAttribute("action") ?? "", body);
    isSending = false;
    const wanted = html && parse(html).querySelector("form");
    if (!wanted) {
      // What was typed goes with the next attempt. A button must be pressed again.
      edits = [...sent, ...edits].filter(([name]) => name !== pressed?.name);
      settle();
    } else if (edits.length > 0) {
      // This reply knows nothing of the newest edits, and showing it would undo them.
      form.dataset.state = wanted.dataset.state;
      await send();
    } else {
      show(wanted);
    }
  }

  /**
   * @param {HTMLFormElement} wanted
   * @returns {void}
   */
  function show(wanted) {
    const hadFocus = form.contains(document.activeElement);
    morph(form, wanted);
    if (form.dataset.focus) document.getElementById(form.dataset.focus)?.focus();
    if (hadFocus && !form.contains(document.activeElement)) form.focus({ preventScroll: true });
    settle();
    onUpdate();
  }

  /** @returns {void} */
  function settle() {
    pressed?.removeAttribute("aria-busy");
    form.removeAttribute("aria-busy");
    pressed = undefined;
  }

  /**
   * @param {string} name
   * @param {string} value
   * @param {number} [delay] In milliseconds.
   * @returns {void}
   */
  function edit(name, value, delay = 0) {
    if (edits.at(-1)?.[0] === name) edits.pop();
    edits.push([name, value]);
    form.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(send, delay);
  }

  form.addEventListener("input", async ({ target }) => {
    const control = /** @type {HTMLInputElement} */ (target);
    const file = control.files?.[0];
    if (file) edit(`${control.name}/${file.name}`, await read(file));
    else if (control.type === "checkbox") edit(control.name, String(control.checked));
    else if (control.matches("select, [type=radio]")) edit(control.name, control.value);
    else if (!control.validity.badInput) edit(control.name, control.value, REST_MILLISECONDS);
  });
  form.addEventListener("click", ({ target }) => {
    const button = /** @type {Element} */ (target).closest("button");
    // A second press could land on whatever the first one moves into its place.
    if (!button?.name || pressed) return;
    pressed = button;
    button.setAttribute("aria-busy", "true");
    edit(button.name, button.value);
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  window.addEventListener("beforeunload", (event) => {
    if (form.hasAttribute("data-dirty")) event.preventDefault();
  });
}

/**
 * A secret never comes back from the server, not even in the form's state, so it goes with each post.
 * @param {HTMLFormElement} form
 * @returns {[name: string, value: string][]}
 */
function secrets(form) {
  const inputs = [...form.querySelectorAll("input")];
  return inputs.filter(({ type }) => type === "password").map(({ name, value }) => [name, value]);
}

/**
 * Unlike `File.text`, this also reads the UTF-16 that Windows PowerShell writes.
 * @param {File} file
 * @returns {Promise<string>}
 */
function read(file) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.addEventListener("loadend", () => resolve(String(reader.result ?? "")));
    reader.readAsText(file);
  });
}

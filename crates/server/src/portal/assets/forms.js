// Sends a form's edits to the server, in order, and shows the form that comes back.

import { morph } from "./morph.js";
import { Failure, ask, errorNotice, parse } from "./server.js";

/** How long typing must rest before it is sent. */
const REST_MILLISECONDS = 200;
/** Stands for a date or a time that is unfinished or does not exist, of which a browser tells nothing. */
const UNFINISHED = "?";
/** Controls that do something at once. If that fails, only using them again may try it again. */
const ACTIONS = "button, [data-acts]";

/** @typedef {{ name: string, value: string, control: HTMLInputElement | HTMLButtonElement }} Edit */

export class LiveForm {
  /** @type {Edit[]} What has not been sent yet, oldest first. */
  #waiting = [];
  /** @type {Edit[]} What is on its way. */
  #sent = [];
  /** @type {Element[]} The results in replies that newer edits kept from being shown. */
  #unseen = [];
  /** @type {HTMLInputElement[]} The fields that are out of use while a button moves them about. */
  #locked = [];
  /** @type {WeakMap<Element, string>} What each date or time last read as. */
  #readings = new WeakMap();
  #timer = 0;
  #form;
  #onUpdate;

  /**
   * @param {HTMLFormElement} form
   * @param {() => void} onUpdate Called each time that the form has been patched.
   */
  constructor(form, onUpdate) {
    this.#form = form;
    this.#onUpdate = onUpdate;
    form.addEventListener("input", ({ target }) => this.#change(/** @type {HTMLInputElement} */ (target)));
    // Between empty and unfinished, a date or a time changes with no input event.
    form.addEventListener("keydown", ({ target }) => isClock(target) && this.#readings.set(target, reading(target)));
    form.addEventListener("keyup", ({ target }) => {
      if (isClock(target) && (this.#readings.get(target) ?? reading(target)) !== reading(target)) void this.#change(target);
    });
    form.addEventListener("click", (event) => this.#press(event));
    form.addEventListener("submit", (event) => event.preventDefault());
    window.addEventListener("beforeunload", (event) => {
      if (form.hasAttribute("data-dirty")) event.preventDefault();
    });
  }

  /**
   * @param {HTMLInputElement} control
   * @returns {Promise<void>}
   */
  async #change(control) {
    const { name, files, type } = control;
    this.#markUnsaved();
    if (isClock(control)) this.#readings.set(control, reading(control));
    if (files?.[0]) this.#add({ name: `${name}/${files[0].name}`, value: await read(files[0]), control });
    else if (type === "checkbox") this.#add({ name, value: String(control.checked), control });
    else if (control.matches("select, [type=radio]")) this.#add({ name, value: control.value, control });
    else this.#add({ name, value: reading(control), control }, REST_MILLISECONDS);
  }

  /**
   * @param {MouseEvent} event
   * @returns {void}
   */
  #press({ target, detail }) {
    const button = /** @type {Element} */ (target).closest("button");
    // The second half of a double click would land on whatever the first has moved into its place.
    if (!button?.name || detail > 1 || button.ariaBusy || this.#locked.length > 0) return;
    button.ariaBusy = "true";
    if (button.hasAttribute("data-moves")) {
      const fields = this.#form.querySelectorAll(":is(input, select, textarea):enabled");
      this.#locked = /** @type {HTMLInputElement[]} */ ([...fields]);
      for (const field of this.#locked) field.disabled = true;
    }
    this.#add({ name: button.name, value: button.value, control: button });
  }

  /** Until the server says how the form stands, what it said before an edit is no longer true. */
  #markUnsaved() {
    const standing = document.getElementById("standing");
    if (!standing) return;
    standing.textContent = "You have unsaved changes.";
    document.getElementById("said")?.replaceChildren();
    this.#form.toggleAttribute("data-dirty", true);
  }

  /**
   * @param {Edit} edit
   * @param {number} [delay] In milliseconds.
   * @returns {void}
   */
  #add(edit, delay = 0) {
    if (this.#waiting.at(-1)?.name === edit.name) this.#waiting.pop();
    this.#waiting.push(edit);
    this.#form.ariaBusy = "true";
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#send(), delay);
  }

  /** @returns {Promise<void>} */
  async #send() {
    const form = this.#form;
    if (this.#sent.length > 0 || this.#waiting.length === 0) return;
    this.#sent = this.#waiting.splice(0);
    const edits = [...secrets(form), ...this.#sent].map(({ name, value }) => [name, value]);
    const reply = await ask(form.getAttribute("action") ?? "", { state: form.dataset.state, edits });
    const sent = this.#sent.splice(0);
    const wanted = reply instanceof Failure ? null : parse(reply).querySelector("form[data-state]");
    if (!(wanted instanceof HTMLFormElement)) {
      this.#fail(sent, reply instanceof Failure ? reply : new Failure("The answer was not from autobus.", false));
    } else if (this.#waiting.length > 0) {
      // This reply knows nothing of the newest edits, and showing it would undo them.
      form.dataset.state = wanted.dataset.state;
      this.#unseen.push(...wanted.querySelectorAll("[data-results]:not(:empty)"));
      await this.#send();
    } else {
      this.#show(wanted);
    }
  }

  /**
   * @param {HTMLFormElement} wanted
   * @returns {void}
   */
  #show(wanted) {
    const form = this.#form;
    const hadFocus = form.contains(document.activeElement);
    this.#settle();
    for (const results of this.#unseen.splice(0).reverse()) wanted.querySelector(`#${results.id}:empty`)?.replaceWith(results);
    morph(form, wanted);
    const { focus } = form.dataset;
    // A message about a field stands for that field.
    const field = focus && form.querySelector(`[aria-describedby="${CSS.escape(focus)}"]`);
    if (field instanceof HTMLElement) field.focus();
    else if (focus) document.getElementById(focus)?.focus();
    if (hadFocus && !form.contains(document.activeElement)) form.focus({ preventScroll: true });
    this.#onUpdate();
  }

  /**
   * What was typed goes with the next attempt. An action does not, and its control is put back.
   * @param {Edit[]} sent
   * @param {Failure} failure
   * @returns {void}
   */
  #fail(sent, failure) {
    /** @type {(edit: Edit) => boolean} */
    const isAction = ({ control }) => control.matches(ACTIONS);
    const all = [...sent, ...this.#waiting];
    this.#waiting = all.filter((edit) => !isAction(edit));
    for (const { control } of all.filter(isAction)) {
      if (control instanceof HTMLInputElement) control.checked = control.defaultChecked;
    }
    const action = all.find(isAction);
    const label = action && (action.control.labels?.[0] ?? action.control).textContent?.trim();
    const isInDoubt = !failure.wasRefused && sent.some(isAction);
    const outcome = label ? `“${label}” ${isInDoubt ? "may not have worked" : "was not done"}.` : "Your last edit is only on this page.";
    const notice = errorNotice(`${outcome} ${failure.message}`);
    document.getElementById("said")?.replaceChildren(notice);
    notice.scrollIntoView({ block: "nearest" });
    this.#settle();
  }

  /** @returns {void} */
  #settle() {
    for (const field of this.#locked.splice(0)) field.disabled = false;
    for (const busy of [this.#form, ...this.#form.querySelectorAll("button[aria-busy]")]) busy.ariaBusy = null;
  }
}

/**
 * @param {EventTarget | null} target
 * @returns {target is HTMLInputElement}
 */
function isClock(target) {
  return target instanceof HTMLInputElement && target.matches("[type=time], [type=datetime-local]");
}

/**
 * @param {HTMLInputElement} control
 * @returns {string}
 */
function reading(control) {
  return control.validity.badInput ? UNFINISHED : control.value;
}

/**
 * A secret never comes back from the server, not even in the form's state, so it goes with each post.
 * @param {HTMLFormElement} form
 * @returns {HTMLInputElement[]}
 */
function secrets(form) {
  return [...form.querySelectorAll("input")].filter(({ type }) => type === "password");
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

// Patches an element to look like another, so that focus, selection and scrolling survive.

/**
 * @param {Element} shown The element in the page.
 * @param {Element} wanted What it should become. Its children may be moved into the page.
 * @returns {void}
 */
export function morph(shown, wanted) {
  // These are filled by charts.js and panels.js, which leave their own marks on them.
  const isFilled = wanted.matches("[data-chart], [data-panel]");
  // The server cannot give back the digits of a date that does not exist, so the field keeps them.
  const isUnfinished = shown instanceof HTMLInputElement && shown.validity.badInput && wanted.ariaInvalid;
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open" && !isFilled) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    const isOurs = !isFilled || name.startsWith("data-");
    // Even the attribute makes Chromium forget the digits that it has of a date or a time.
    if (name === "value" && (isUnfinished || shown === document.activeElement)) continue;
    if (isOurs && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  if (!isFilled) morphChildren(shown, wanted);
  if (!isUnfinished) showValue(shown);
}

/**
 * @param {Element} shown
 * @param {Element} wanted
 * @returns {void}
 */
export function morphChildren(shown, wanted) {
  const left = [...shown.childNodes];
  for (const child of [...wanted.childNodes]) {
    const candidates = child instanceof Element ? left : left.slice(0, 1);
    const found = candidates.findIndex((candidate) => key(candidate) === key(child));
    if (found < 0) {
      shown.insertBefore(child, left[0] ?? null);
      continue;
    }
    for (const skipped of left.splice(0, found)) skipped.remove();
    const match = /** @type {ChildNode} */ (left.shift());
    if (match instanceof Element && child instanceof Element) morph(match, child);
    else if (match.nodeValue !== child.nodeValue) match.nodeValue = child.nodeValue;
  }
  for (const surplus of left) surplus.remove();
}

/**
 * Nodes with the same key stand for the same thing.
 * @param {Node} node
 * @returns {string}
 */
function key(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return [node.nodeName, node.id, node.getAttribute("name"), node.classList[0]].join();
}

/**
 * Makes a control show what its attributes say, unless someone is typing in it or it holds a secret.
 * @param {Element} control
 * @returns {void}
 */
function showValue(control) {
  if (control.matches("[type=password]")) return;
  if (control instanceof HTMLOptionElement) control.selected = control.defaultSelected;
  if (control instanceof HTMLInputElement) control.checked = control.defaultChecked;
  const isText = control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement;
  if (!isText || control === document.activeElement) return;
  if (control.value !== control.defaultValue || control.validity.badInput) control.value = control.defaultValue;
}

// Brings to life whatever the page has: a form, charts, live parts and buttons that copy.

import { drawCharts } from "./charts.js";
import { LiveForm } from "./forms.js";
import { fillPanels, refreshLive } from "./panels.js";
import { every } from "./server.js";

const form = document.querySelector("form[data-state]");
if (form instanceof HTMLFormElement) {
  new LiveForm(form, () => Promise.all([fillPanels(form), drawCharts(), refreshLive()]));
  void fillPanels(form);
  every(10_000, () => fillPanels(form, "[data-failed]"));
}

void drawCharts();
every(5000, () => drawCharts(true));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts(true));

every(2000, refreshLive);

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.copy) return;
  const source = /** @type {HTMLTextAreaElement} */ (document.getElementById(target.dataset.copy));
  await navigator.clipboard.writeText(source.value);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

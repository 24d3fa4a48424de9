// Draws the figures that the server makes, and asks for more detail when someone zooms in.

import { Failure, ask } from "./server.js";

/**
 * @typedef {{ layout: { font: object, colorway: string[] }, config: object }} Figure
 * @typedef {{ on(event: string, listener: (change: Record<string, string>) => void): void }} Plot
 * @typedef {{ react(element: Element, figure: Figure): Promise<Plot> }} Plotly
 * @typedef {{ source: string, zoom: string, request: number, isHeard: boolean }} View
 */

/** @type {WeakMap<Element, View>} */
const views = new WeakMap();

/** @type {Promise<Plotly> | undefined} */
let library;

/**
 * plotly.js is large, so only a page with a chart loads it.
 * @returns {Promise<Plotly>}
 */
function plotly() {
  library ??= new Promise((resolve) => {
    const script = document.createElement("script");
    script.src = import.meta.resolve("./plotly.js");
    script.addEventListener("load", () => resolve(Reflect.get(window, "Plotly")));
    document.head.append(script);
  });
  return library;
}

/**
 * Draws each `data-chart` element whose address is new, or with `again` all that nobody is reading.
 * @param {boolean} [again]
 * @returns {Promise<void>}
 */
export async function drawCharts(again = false) {
  for (const element of document.querySelectorAll("[data-chart]")) {
    const source = element.getAttribute("data-chart") ?? "";
    const view = views.get(element) ?? { source: "", zoom: "", request: 0, isHeard: false };
    views.set(element, view);
    if (view.source !== source || (again && !view.zoom && !element.matches(":hover"))) {
      view.source = source;
      await draw(element, view);
    }
  }
}

/**
 * @param {Element} element
 * @param {View} view
 * @returns {Promise<void>}
 */
async function draw(element, view) {
  const request = ++view.request;
  const [json, { react }] = await Promise.all([ask(view.source + view.zoom), plotly()]);
  if (request !== view.request) return;
  if (json instanceof Failure) return element.setAttribute("data-problem", json.message);
  element.removeAttribute("data-problem");
  /** @type {Figure} */
  const figure = JSON.parse(json);
  const { color, fontFamily } = getComputedStyle(element);
  figure.layout.font = { color, family: fontFamily, size: 12 };
  // A line with no colour of its own takes that of the text, which suits either theme.
  figure.layout.colorway = [color];
  // Plotly's own reset goes back to a range that is no longer now. This one asks the server.
  const modeBarButtons = [["zoomIn2d", "zoomOut2d", "autoScale2d", "toImage"]];
  Object.assign(figure.config, { doubleClick: "autosize", modeBarButtons });
  const plot = await react(element, figure);
  element.setAttribute("data-drawn", "");
  if (view.isHeard) return;
  view.isHeard = true;
  plot.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
    const [from, to] = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    view.zoom = from && to ? `&${new URLSearchParams({ from, to })}` : "";
    void draw(element, view);
  });
}

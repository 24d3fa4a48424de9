// Each figure holds its chart as JSON. Text takes the page's colour, light or dark.
for (const figure of document.querySelectorAll("figure.chart")) {
  const chart = JSON.parse(figure.textContent);
  chart.layout.font.color = getComputedStyle(figure).color;
  figure.replaceChildren();
  Reflect.get(window, "Plotly").newPlot(figure, chart);
}

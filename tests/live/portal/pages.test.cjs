// The pages of a namespace on Azure with weeks of history: advice, charts and accessibility.

const assert = require("node:assert/strict");
const path = require("node:path");
const { after, afterEach, before, test } = require("node:test");
const azure = require("./azure.cjs");
const { REPOSITORY, Rig, eventually } = require("./rig.cjs");

const rig = new Rig();
let page;

before(async () => {
  await rig.start();
  await rig.attach();
  page = rig.page;
});
afterEach(() => assert.deepEqual(rig.complaints.splice(0), []));
after(() => rig.stop());

const line = (name) => rig.line(name);

test("findings and the backtest follow the edits", async () => {
  await page.goto("/namespaces/checkout");
  await rig.press("Edit rule 2");
  await page.getByLabel("Threshold", { exact: true }).fill("60");
  await page.locator(".rule .finding.warning").first().waitFor();
  await page.locator("#backtest").getByText("Saved setting", { exact: true }).waitFor();
  assert.match(await page.locator(".verdict").innerText(), /^Last 14 days: .* overloaded$/);
  await rig.press("Discard");
  assert.equal(await page.locator(".rule .finding.warning").count(), 0);
});

test("a threshold above all readings has its label inside the chart", async () => {
  await page.goto("/namespaces/checkout");
  await rig.press("Edit rule 1");
  await page.getByLabel("Threshold", { exact: true }).fill("200");
  await page.locator(".chart").getByText("above 200%").waitFor();
  assert.ok((await page.locator(".chart").evaluate((chart) => chart.layout.yaxis.range[1])) > 220);
});

test("Tune puts cheaper rules into the form", async () => {
  await page.goto("/namespaces/checkout");
  await page.getByLabel("Minimum").selectOption("8");
  await page.getByLabel("Default", { exact: true }).selectOption("8");
  await rig.save();
  await rig.press("Tune");
  assert.match(await page.locator(".notices").innerText(), /tuning costs \d+% less/);
  await page.locator(".verdict", { hasText: /\$[\d,]+ less/ }).waitFor();
  await rig.save();
});

test("a thinned chart keeps a one-minute peak, and zooming in brings detail", async () => {
  await page.goto("/namespaces/checkout/history?minutes=43200");
  const peaks = await line("CPU");
  assert.ok(peaks.y.length <= 1000);
  assert.equal(Math.max(...peaks.y), 100);
  assert.ok((await line("Forecast")).y.length > 0);

  const step = ({ x }) => Date.parse(x[1]) - Date.parse(x[0]);
  const box = await page.locator(".chart").boundingBox();
  await page.mouse.move(box.x + 0.7 * box.width, box.y + 120);
  await page.mouse.down();
  await page.mouse.move(box.x + 0.8 * box.width, box.y + 120, { steps: 4 });
  await page.mouse.up();
  await eventually("more detail", async () => step(await line("CPU")) < step(peaks) / 4);
  await page.mouse.dblclick(box.x + 0.5 * box.width, box.y + 120);
  await eventually("the whole range", async () => step(await line("CPU")) === step(peaks));
});

test("the predictive switch acts, and there is a version for Azure without it", async () => {
  await page.goto("/namespaces/checkout");
  await page.getByLabel("On", { exact: true }).check();
  await rig.save();
  assert.equal((await rig.run("status", "checkout")).namespaces[0].policy, "predictive");
  await page.getByRole("link", { name: "JSON" }).click();
  assert.match(await page.locator("#for-azure li").first().innerText(), /^predictiveAutoscalePolicy is left out/);
  assert.doesNotMatch(await page.getByLabel("Version for Azure").inputValue(), /predictive/);
});

test("a namespace that is only watched is never said to be held", async () => {
  await rig.run("pause", "checkout");
  await page.goto("/namespaces/checkout/history");
  assert.doesNotMatch(await page.locator("#summary .title").innerText(), /Paused|Pinned/);
  await page.getByText("only watched, so no pause or pin holds it").waitFor();
  assert.equal(await page.getByRole("button", { name: "Pin" }).count(), 0);
});

test("with Azure Monitor down, the units still follow the changes and the backtest says why it waits", async () => {
  Object.assign(azure.world, { isMonitorDown: true, units: 16 });
  await page.goto("/namespaces/checkout");
  await rig.press("Edit rule 1");
  await page.getByLabel("Metric", { exact: true }).selectOption("Incoming Messages");
  await page.locator("#backtest .error").waitFor();
  assert.doesNotMatch(await page.locator("#backtest").innerText(), /Replaying/);
  await page.locator(".chart[data-problem]").waitFor();

  await rig.awaitUnits("checkout", 16);
  await page.goto("/namespaces/checkout/history?minutes=360");
  assert.equal((await line("Units")).y.at(-1), 16);
  assert.ok((await page.locator(".chart").evaluate((chart) => chart.layout.yaxis.range[1])) > 16);
  azure.world.isMonitorDown = false;
  rig.complaints = rig.complaints.filter((it) => !it.includes("503"));
});

const VIEWS = {
  "/": async () => {},
  "/deploy": async () => {
    const template = path.join(REPOSITORY, "../shared/corpus/arm-servicebus-autoscale-docs.json");
    await page.locator("[type=file]").setInputFiles(template);
    await rig.press("Preview changes");
  },
  "/namespaces/checkout": async () => {
    await rig.press("Add a scale condition");
    await rig.press("Add a rule", page.locator(".condition").first());
    await page.locator(".chart[data-drawn]").waitFor();
    await page.getByLabel("Duration (minutes)").fill("soon");
    await rig.press("Save");
  },
  "/namespaces/checkout/history": () => page.locator(".chart[data-drawn]").waitFor(),
  "/namespaces/checkout/json": async () => {},
  "/namespaces/checkout/notify": () => rig.press("Add a webhook"),
};

for (const [colorScheme, width] of [["light", 1280], ["dark", 320]]) {
  test(`every page is accessible and fits, ${colorScheme} at ${width} px`, async () => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    for (const [address, prepare] of Object.entries(VIEWS)) {
      await page.goto(address);
      await prepare();
      await rig.audit(`${colorScheme} ${address}`);
    }
  });
}

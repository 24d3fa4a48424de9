// The pages of a namespace on Azure with weeks of history: advice, charts and accessibility.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const azure = require("./azure.cjs");
const { REPOSITORY, Rig, eventually } = require("./rig.cjs");

let page;
const rig = Rig.forTests(async (it) => {
  page = it.page;
  await it.attach();
});

const line = (name) => rig.line(name);

test("a namespace is attached from the portal, and its policies show side by side with no edit", async () => {
  await page.goto("/attach");
  await page.getByLabel("Resource id").fill(azure.ID);
  await page.getByLabel("Scale it").check();
  await rig.press("Attach");
  assert.match(await page.getByRole("alert").innerText(), /^Not attached: .*--enabled false/);
  await page.getByLabel("Only watch").check();
  await rig.press("Attach");
  await page.getByRole("link", { name: "Open checkout" }).click();
  await page.locator("#policies table").waitFor();
  assert.deepEqual(await page.locator("#policies tbody th").allInnerTexts(),
    ["As recorded", "Azure's autoscale", "autobus, by the rules", "autobus, predictive"]);
});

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
  await page.route("**/checkout", async (route) => {
    await page.getByRole("progressbar", { name: "Tune" }).waitFor();
    await route.continue();
  }, { times: 1 });
  await rig.press("Tune");
  assert.match(await rig.notices(), /^Tune made \d+ changes in the form[^$%]*$/);
  assert.match(await page.locator("#tuned").innerText(), /Lowers the minimum of "always" from 8/);
  await page.locator(".verdict", { hasText: /\$[\d,]+ less/ }).waitFor();
  await rig.audit("tuned");
  await rig.save();
});

test("Tune keeps a maximum and a schedule that it was not told it may change", async () => {
  await page.goto("/namespaces/checkout");
  for (const [label, units] of [["Minimum", "1"], ["Default", "1"], ["Maximum", "2"]]) {
    await page.getByLabel(label, { exact: true }).selectOption(units);
  }
  await rig.press("Add a scale condition");
  await page.getByLabel("Messaging units", { exact: true }).selectOption("16");
  await rig.press("Tune");
  assert.equal(await page.getByLabel("Maximum", { exact: true }).first().inputValue(), "2");
  assert.equal(await page.getByRole("group", { name: "Condition 1" }).getByLabel("Messaging units", { exact: true }).inputValue(), "16");

  await page.getByLabel("Let it change maximums").check();
  await rig.press("Tune");
  assert.match(await page.locator("#tuned").innerText(), /Removes condition "Condition 1"|Raises the maximum/);
  await rig.press("Discard");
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
  for (const [language, opening] of [["Terraform", /resource "azurerm_monitor_autoscale_setting"/], ["Bicep", /resource \w+ 'Microsoft.Insights/]]) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: language }).click()]);
    const text = fs.readFileSync(await download.path(), "utf8");
    assert.match(text, opening);
    assert.doesNotMatch(text, /predictive/i);
  }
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

  await rig.run("pause", "checkout", "off");
  await rig.awaitUnits("checkout", 16);
  await page.goto("/namespaces/checkout/history?minutes=360");
  assert.equal((await line("Units")).y.at(-1), 16);
  assert.ok((await page.locator(".chart").evaluate((chart) => chart.layout.yaxis.range[1])) > 16);
  azure.world.isMonitorDown = false;
  rig.complaints = rig.complaints.filter((it) => !it.includes("503"));
});

const VIEWS = {
  "/": async () => {},
  "/attach": () => rig.press("Attach"),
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

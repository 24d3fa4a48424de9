// Money has its sign, reports explain themselves, and what is done is told from what would be.

const assert = require("node:assert/strict");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const azure = require("./azure.cjs");
const { REPOSITORY, Rig, eventually } = require("./rig.cjs");

let page;
const rig = Rig.forTests((it) => (page = it.page), "--price", "0.5");

const example = (name) => path.join(REPOSITORY, "examples", name);
const costs = (within) => page.locator(`${within} tbody td:first-of-type`).allInnerTexts();

/** Opens the report of a backtest of the example. */
async function openReport(...options) {
  const report = path.join(rig.folder, "report.html");
  await rig.print("backtest", example("orders.json"), example("orders-synthetic.csv"), "--report", report, ...options);
  await page.goto(pathToFileURL(report).href);
  await page.locator(".chart .main-svg").first().waitFor();
}

function assertAllMatch(texts, pattern) {
  assert.ok(texts.length > 0);
  for (const text of texts) assert.match(text, pattern);
}

test("with a price of the user's own, the portal's money keeps its sign", async () => {
  // Left alone, the stand-in's size goes by the time of day.
  azure.world.units = 2;
  await rig.attach();
  await page.goto("/namespaces/checkout");
  await page.locator("#policies table").waitFor();
  assertAllMatch(await costs("#backtest"), /^\$[\d,]+$/);
  assertAllMatch(await costs("#policies"), /^\$[\d,]+$/);
  await page.getByLabel("Manual scale").check();
  await rig.settled();
  assert.match(await page.locator("#form").innerText(), /2 units for a month on Azure: \$730\./);
  await rig.press("Discard");
});

test("so does a report's, in the currency that is named", async () => {
  for (const [options, money] of [[[], /^\$[\d,]+$/], [["--currency", "EUR"], /^EUR [\d,]+$/]]) {
    await openReport("--price", "0.5", ...options);
    assertAllMatch(await page.locator(".card dl div:first-child dd").allInnerTexts(), money);
    assertAllMatch(await page.locator("tbody td:nth-of-type(2)").allInnerTexts(), money);
  }
});

test("a report explains each policy, and overload, in plain words", async () => {
  await openReport();
  for (const [policy, meaning] of [["azure", /built-in autoscale/], ["rules", /the same rules/], ["predictive", /daily and weekly pattern/]]) {
    const card = page.locator(".card", { has: page.getByRole("heading", { name: new RegExp(`^${policy}`) }) });
    assert.match(await card.innerText(), meaning);
  }
  await page.getByText("A minute is overloaded if").waitFor();
  await rig.audit("report");
});

test("a resize in flight is told from one that would have been made", async () => {
  const [real, watched] = ["real-unrivalled", "watched"];
  const resources = [real, watched].map(azure.setting);
  for (const { properties } of resources) properties.profiles[0].capacity = { minimum: "4", maximum: "4", default: "4" };
  await rig.run("deploy", rig.write({ resources }));
  await rig.run("azure", "attach", azure.idOf(real), "--apply");

  for (const [name, badge, units] of [[real, "Resizing", " 2 -> 4..."], [watched, "Would scale", "(2 -> 4)"]]) {
    await eventually(`${units} in the history`, async () => (await rig.print("history", name, "--all")).includes(units));
    await page.goto(`/namespaces/${name}/history`);
    assert.ok((await page.locator("#events .badge").allInnerTexts()).includes(badge));
  }
  assert.ok(!(await page.locator("#events .badge").allInnerTexts()).includes("Resizing"));
});

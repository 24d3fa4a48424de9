// Among 200 namespaces, those in trouble come first; and a deployment says what it takes away.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { test } = require("node:test");
const azure = require("./azure.cjs");
const { Rig, eventually } = require("./rig.cjs");

let page;
const rig = Rig.forTests((it) => (page = it.page));

const names = () => page.locator("#namespaces h2").allInnerTexts();
const filter = (label) => page.getByRole("navigation", { name: "Filter" }).getByRole("link", { name: label });

/** A template with a local namespace, and a setting of one size for it that is always named `scaling`. */
function template(name, units) {
  const type = "Microsoft.ServiceBus/namespaces";
  const profiles = [{ name: "Always", capacity: { minimum: units, maximum: units, default: units }, rules: [] }];
  const properties = { enabled: true, targetResourceUri: `[resourceId('${type}', '${name}')]`, profiles };
  return rig.write({
    resources: [
      { type, apiVersion: "2024-01-01", name, location: "eastus", sku: { name: "Premium" } },
      { type: "Microsoft.Insights/autoscaleSettings", apiVersion: "2022-10-01", name: "scaling", location: "eastus", properties, dependsOn: [name] },
    ],
  });
}

async function upload(file, button) {
  await page.goto("/deploy");
  await page.locator("[type=file]").setInputFiles(file);
  await rig.press(button);
}

test("two webhooks on one host are told apart, and one that fails needs attention until it works", async () => {
  let isBroken = true;
  const receiver = http.createServer((asked, reply) => reply.writeHead(isBroken && asked.url === "/two" ? 404 : 200).end());
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  await rig.run("deploy", template("first", "1"));
  await page.goto("/namespaces/first/notify");
  for (const path of ["one", "two"]) {
    await rig.press("Add a webhook");
    await page.keyboard.type(`http://127.0.0.1:${receiver.address().port}/${path}`);
  }
  await rig.save();
  await rig.press("Send a test notification");
  assert.match(await page.locator("#tested").innerText(), /^Delivered to .*webhook 1.*\s+Not delivered to .*webhook 2/);
  await page.locator("#summary .error", { hasText: "webhook 2" }).waitFor();
  isBroken = false;
  await rig.press("Send a test notification");
  await page.locator("#summary .error").waitFor({ state: "detached" });
});

test("a preview shows old and new values, and warns of the recipients that would go", async () => {
  await upload(template("first", "2"), "Preview changes");
  const row = page.getByRole("row", { name: "Condition “Always” › Maximum" });
  assert.deepEqual(await row.getByRole("cell").allInnerTexts(), ["1", "2"]);
  assert.match(await page.locator("#outcome .warning").innerText(), /first stops notifying 2 webhooks/);
  assert.doesNotMatch(await page.locator("#outcome").innerText(), /127\.0\.0\.1|properties\./);
  await rig.audit("preview");
  await page.setViewportSize({ width: 320, height: 700 });
  await rig.audit("narrow preview");
  await page.setViewportSize({ width: 1280, height: 900 });
});

test("Deploy stops before it takes autoscale from another namespace", async () => {
  assert.match((await rig.run("deploy", "--what-if", template("second", "1"))).notes[0], /`first` loses its autoscale/);
  await upload(template("second", "1"), "Deploy");
  assert.match(await page.locator("#outcome .warning").innerText(), /first loses its autoscale/);
  assert.equal((await rig.run("status", "first")).namespaces[0].mode, "acting");
  await rig.press("Deploy anyway");
  assert.equal(await page.locator("#outcome h2").innerText(), "Deployed");
  assert.equal((await rig.run("status", "second")).namespaces[0].mode, "acting");
});

test("a refused deployment points to a field, and not to a flag", async () => {
  await upload(rig.write({ resources: [{ type: "Microsoft.Web/sites", apiVersion: "2024-01-01", name: "site" }] }), "Deploy");
  assert.match(await page.getByRole("alert").innerText(), /does not host .*“Leave out resources/);
  assert.doesNotMatch(await page.locator("#form").innerText(), /--\w/);
});

test("trouble comes first among 200 namespaces, with counts that filter", async () => {
  const calm = Array.from({ length: 197 }, (_, number) => `calm-${String(number).padStart(3, "0")}`);
  await rig.run("deploy", rig.write({ resources: [...calm, "zz-blind", "zz-hot", "zz-refusing"].map(azure.setting) }));
  await page.goto("/");
  const first = ["zz-blind", "zz-hot", "zz-refusing"];
  await eventually("the three to come first", async () => (await names()).slice(0, 4).filter((it) => first.includes(it)).length === 3);
  await rig.audit("estate");
  assert.equal(await page.locator(".summary", { hasText: "zz-hot" }).getByText(/Overloaded for/).count(), 1);

  for (const [label, name] of [["Overloaded 1", "zz-hot"], ["No Metrics 1", "zz-blind"], ["Failing 1", "zz-refusing"]]) {
    await filter(label).click();
    await page.waitForURL(/trouble=/);
    await eventually(label, async () => String(await names()) === name);
  }
});

test("every namespace can be reached by paging, and sorted by its load", async () => {
  await page.goto("/?sort=name");
  const seen = [];
  for (let number = 2; ; number++) {
    seen.push(...(await names()));
    if (!(await page.getByRole("link", { name: "Next" }).count())) break;
    await page.getByRole("link", { name: "Next" }).click();
    await page.waitForURL(`**/*page=${number}`);
  }
  assert.deepEqual([seen.length, new Set(seen).size], [202, 202]);
  await page.getByRole("link", { name: "CPU" }).click();
  await page.waitForURL(/sort=cpu/);
  assert.equal((await names())[0], "zz-hot");
  await page.setViewportSize({ width: 320, height: 700 });
  await rig.audit("narrow estate");
});

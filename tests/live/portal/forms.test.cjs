// A form saves what it shows, however slowly one types and whatever others do meanwhile.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Rig, eventually } = require("./rig.cjs");

let page;
const rig = Rig.forTests((it) => (page = it.page));

const hasFocus = (control) => control.evaluate((it) => it === document.activeElement);

/** Types so slowly that the server answers each key before the next. */
async function peck(label, keys) {
  await rig.field(label).focus();
  for (const key of keys) {
    await page.keyboard.press(key);
    await rig.settled();
  }
}

/** Changes a namespace's setting from outside the page. */
async function tag(name, by) {
  await rig.run("deploy", rig.write({ resources: [{ ...(await rig.setting(name)), tags: { by } }] }));
}

test("dates, times and numbers can be typed slowly", async () => {
  await rig.namespace("slow");
  await page.getByLabel("Custom autoscale").check();
  await rig.press("Add a rule");
  await rig.field("Threshold").clear();
  await peck("Threshold", "70.05");
  await rig.press("Add a scale condition");
  assert.ok(await hasFocus(rig.field("Scale condition")));
  await peck("End time", "1145P");
  await rig.save();
  const [, { rules, recurrence }] = (await rig.setting("slow")).properties.profiles;
  assert.deepEqual([rules[0].metricTrigger.threshold, ...recurrence.schedule.hours, ...recurrence.schedule.minutes], [70.05, 23, 45]);

  await rig.field("Specify start/end dates").check();
  await peck("Start date", "030120980930A");
  await peck("End date", "03022098");
  await rig.save();
  const [{ fixedDate }] = (await rig.setting("slow")).properties.profiles;
  assert.deepEqual([fixedDate.start, fixedDate.end], ["2098-03-01T09:30:00", "2098-03-02T23:59:00"]);
});

test("manual scale saves the size that it shows, though the namespace has moved", async () => {
  await rig.fixedDefault("moved", "1");
  await rig.save();
  await rig.run("pin", "moved", "4");
  await rig.awaitUnits("moved", 4);
  await page.getByLabel("Manual scale").check();
  await rig.settled();
  await rig.run("pin", "moved", "off");
  await rig.awaitUnits("moved", 1);
  assert.ok(await rig.field("4").isChecked());
  await rig.save();
  await rig.awaitUnits("moved", 4);
});

test("saving over a newer change is refused, and only that change can be overwritten", async () => {
  await rig.fixedDefault("shared", "1");
  await rig.save();
  await rig.field("Messaging units").selectOption("8");
  await rig.run("scale", "shared", "2");
  await rig.press("Save");
  assert.match(await rig.notices(), /changed by someone else/);
  assert.equal(await rig.field("Messaging units").inputValue(), "8");
  assert.equal((await rig.setting("shared")).properties.enabled, false);

  await tag("shared", "ann");
  await rig.press("Overwrite their change");
  assert.match(await rig.notices(), /once more/);
  assert.deepEqual((await rig.setting("shared")).tags, { by: "ann" });
  await rig.press("Overwrite their change");
  await rig.awaitUnits("shared", 8);
});

test("of two tabs on manual scale, the second to save is refused", async () => {
  await rig.namespace("two-tabs");
  await rig.run("scale", "two-tabs", "2");
  await page.reload();
  const other = await rig.context.newPage();
  await other.goto(page.url());
  await other.getByLabel("16", { exact: true }).check();
  await other.getByRole("button", { name: "Save" }).click();
  await other.getByText("Saved. Scaling to 16 units.").waitFor();
  await other.close();

  await rig.field("1").check();
  await rig.press("Save");
  assert.match(await rig.notices(), /^Not saved: two-tabs was set to 16 units by someone else/);
  await rig.awaitUnits("two-tabs", 16);
  await rig.press("Overwrite their change");
  await rig.awaitUnits("two-tabs", 1);
});

test("an untouched form takes the newer change", async () => {
  await rig.fixedDefault("untouched", "1");
  await rig.save();
  await rig.run("scale", "untouched", "2");
  await rig.press("Save");
  assert.match(await rig.notices(), /nothing to save/);
  assert.ok(await page.getByLabel("Manual scale").isChecked());
  assert.equal(await page.getByText("Overwrite").count(), 0);
});

test("a new setting gets a name that is free", async () => {
  await rig.namespace("other");
  const profiles = [{ name: "only", capacity: { minimum: "1", maximum: "1", default: "1" }, rules: [] }];
  const properties = { targetResourceUri: "[resourceId('Microsoft.ServiceBus/namespaces', 'other')]", profiles };
  const type = "Microsoft.Insights/autoscaleSettings";
  await rig.run("deploy", rig.write({ resources: [{ type, apiVersion: "2022-10-01", name: "taken-autoscale", location: "eastus", properties }] }));
  await rig.fixedDefault("taken", "1");
  await rig.save();
  assert.equal((await rig.setting("taken")).name, "taken-autoscale-2");
});

test("pause and pin follow orders from elsewhere, and keep what is being chosen", async () => {
  await rig.fixedDefault("ordered", "1");
  await rig.save();
  await page.getByRole("link", { name: "Run history" }).click();
  await rig.field("Pin at").selectOption("8 units");
  await rig.run("pause", "ordered");
  await rig.run("pin", "ordered", "2", "--for", "7d");
  await page.locator(".orders").getByText(/^Pinned at 2 units until \w{3} \d+ \w{3} /).waitFor();
  await eventually("the pause to show", () => rig.field("Pause scale-in").isChecked());
  assert.equal(await rig.field("Pin at").inputValue(), "8");
});

test("a secure parameter is deployed, and never comes back", async () => {
  const parameters = { secret: { type: "securestring", minLength: 7, maxLength: 7 } };
  const namespace = { type: "Microsoft.ServiceBus/namespaces", apiVersion: "2024-01-01", name: "secure", location: "eastus" };
  const resources = [{ ...namespace, sku: { name: "Premium" }, tags: { length: "[string(length(parameters('secret')))]" } }];
  await page.goto("/deploy");
  await page.locator("[type=file]").setInputFiles(rig.write({ parameters, resources }));
  await rig.field("secret").fill("hunter2");
  for (const [button, outcome] of [["Preview changes", "What would change"], ["Deploy", "Deployed"]]) {
    await rig.press(button);
    assert.equal(await page.locator("#outcome h2").innerText(), outcome);
    assert.doesNotMatch(await page.content(), /hunter2/);
  }
});

test("a deployment's notes show in its preview and its result", async () => {
  const setting = await rig.setting("taken");
  setting.properties.enabled = false;
  await page.goto("/deploy");
  await page.locator("[type=file]").setInputFiles(rig.write({ resources: [setting] }));
  for (const button of ["Preview changes", "Deploy"]) {
    await rig.press(button);
    assert.match(await page.locator("#outcome .note").innerText(), /it scales nothing/);
  }
});

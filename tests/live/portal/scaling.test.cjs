// A user configures scaling by clicking, and the controller then acts on it.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const { test } = require("node:test");
const { REPOSITORY, Rig, eventually } = require("./rig.cjs");

const SHARED = path.join(REPOSITORY, "../shared");
let page;
const rig = Rig.forTests((it) => (page = it.page));

const condition = (name) => page.getByRole("group", { name, exact: true });

async function addCondition(name, units) {
  await rig.press("Add a scale condition");
  await rig.field("Scale condition").fill(name);
  await rig.field("Messaging units", condition(name)).selectOption(units);
  return condition(name);
}

test("a template is uploaded, with a form for its parameters", async () => {
  await page.getByRole("link", { name: "Upload a template" }).click();
  await page.locator("[type=file]").setInputFiles(path.join(SHARED, "corpus/arm-servicebus-autoscale-docs.json"));
  await rig.field("serviceBusNamespaceName").fill("guide");
  await rig.field("serviceBusQueueName").fill("new");
  await rig.field("autoScaleSettingName").fill("guide-autoscale");
  await rig.press("Deploy");
  await page.getByRole("link", { name: "Go to namespaces" }).click();
  await page.getByRole("link", { name: "guide" }).click();
  assert.equal(await rig.field("End time").inputValue(), "18:00");
});

test("manual scale, by keyboard alone", async () => {
  await rig.namespace("by-hand");
  await eventually("Tab to reach the sizes", async () => {
    await page.keyboard.press("Tab");
    return rig.field("1").evaluate((radio) => radio === document.activeElement);
  });
  for (const key of ["ArrowRight", "ArrowRight", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await rig.awaitUnits("by-hand", 4);
});

test("CPU above 75 scales out, and below 25 scales in", async () => {
  await rig.namespace("on-cpu");
  await page.getByLabel("Custom autoscale").check();
  await rig.field("Maximum").selectOption("2");
  for (const [operator, threshold, operation] of [["Greater than", "75", "Increase"], ["Less than", "25", "Decrease"]]) {
    await rig.press("Add a rule");
    await rig.field("Metric").selectOption("CPU");
    await rig.field("Operator").selectOption(operator);
    await rig.field("Threshold").fill(threshold);
    await rig.field("Operation").selectOption(`${operation} to the next size`);
    await rig.field("Duration (minutes)").fill("3s");
    await rig.field("Cool down (minutes)").fill("3s");
    await page.getByText("Dimensions and time grain").click();
    await rig.field("Time grain (minutes)").fill("1s");
    await page.locator(".chart").getByText(`${threshold}%`).waitFor();
  }
  await rig.save();
  const load = rig.spawn("load", "on-cpu", "--queue", "new", "--rate", "max", "--for", "90s");
  await rig.awaitUnits("on-cpu", 2).finally(() => load.kill());
  await rig.awaitUnits("on-cpu", 1);
  await page.getByRole("link", { name: "Run history" }).click();
  await page.locator("#events summary", { hasText: "Scale out from 1 to 2" }).first().click();
  // At full load the guard against overload may act a second before the rule does.
  await page.locator("#events details[open]").getByText("Rule 1 (out)").first().waitFor();
});

test("a fixed default, then a pin", async () => {
  await rig.fixedDefault("fixed", "2");
  await rig.save();
  await rig.awaitUnits("fixed", 2);
  await page.getByRole("link", { name: "Run history" }).click();
  await rig.field("Pin at").selectOption("8 units");
  await rig.field("for").selectOption("15 minutes");
  await rig.field("Reason (optional)").fill("<b>sale</b> at noon");
  await rig.press("Pin");
  assert.equal(await rig.field("Reason (optional)").inputValue(), "");
  const { pin } = (await rig.run("status", "fixed")).namespaces[0];
  assert.equal(Math.ceil((Date.parse(pin.until) - Date.now()) / 300_000), 3);
  await rig.awaitUnits("fixed", 8);
  await rig.field("Pause scale-in").check();
  await rig.press("Unpin");
  await page.locator("#summary").getByText("scale-in is paused").waitFor();
  await page.locator("#events").getByText("By owner, through the portal").first().waitFor();
  assert.equal(await page.locator("#events").getByText("through the portal: <b>sale</b> at noon").count(), 1);

  await rig.run("pin", "fixed", "8", "--for", "2s");
  await page.locator("#events").getByText(/pin .*ended/i).waitFor();
});

test("on a young namespace, every range of the chart has each size", async () => {
  await rig.namespace("young");
  for (const units of [16, 2]) {
    await rig.run("scale", "young", String(units));
    await rig.awaitUnits("young", units);
  }
  for (const days of [7, 30]) {
    await page.goto(`/namespaces/young/history?minutes=${days * 1440}`);
    assert.deepEqual((await rig.line("Units")).y, [1, 16, 2, 2]);
    await eventually("a line of CPU", async () => (await rig.line("CPU")).x.filter(Boolean).length > 1);
  }
});

test("office hours on weekdays", async () => {
  await rig.fixedDefault("office", "1");
  const office = await addCondition("Office hours", "4");
  await rig.save();
  const written = (await rig.setting("office")).properties.profiles;
  assert.deepEqual(
    written.map(({ name, recurrence: { schedule } }) => [name, schedule.days.length, ...schedule.hours]),
    [["Office hours", 5, 9], ['{"name":"Default","for":"Office hours"}', 5, 17]],
  );

  // The test may run at any time, so the office moves to be open now, and then to have just closed.
  const clock = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString().slice(11, 16);
  for (const day of ["Sat", "Sun"]) await rig.field(day, office).check();
  await rig.field("Start time").fill(clock(-2));
  await rig.field("End time").fill(clock(1));
  await rig.save();
  await rig.awaitUnits("office", 4);
  await rig.field("End time").fill(clock(-1));
  await rig.save();
  await rig.awaitUnits("office", 1);
});

test("a fixed date, whose name stays text everywhere", async () => {
  const name = '=1+1<a href="/x">sale</a>';
  await rig.fixedDefault("sale", "1");
  await rig.field("Specify start/end dates", await addCondition(name, "8")).check();
  await rig.field("Start date").fill(new Date(Date.now() - 3_600_000).toISOString().slice(0, 16));
  await rig.save();
  await rig.awaitUnits("sale", 8);

  await page.getByRole("link", { name: "Run history" }).click();
  await page.locator(".chart").getByText(name).waitFor();
  assert.equal(await page.locator("a", { hasText: /^sale$/ }).count(), 0);
  const csv = await (await rig.context.request.get("/namespaces/sale/history.csv")).text();
  assert.match(csv, /,1,8,"'=1\+1<a/);
});

test("a webhook is tested, and then told of a change", async () => {
  const bodies = [];
  const receiver = http.createServer(async (request, reply) => {
    bodies.push(JSON.parse(Buffer.concat(await request.toArray())));
    reply.end();
  });
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  await rig.fixedDefault("hooked", "1");
  await rig.save();
  await page.getByRole("link", { name: "Notify" }).click();
  await rig.press("Add a webhook");
  await page.keyboard.type(`http://127.0.0.1:${receiver.address().port}/scaled`);
  await rig.save();
  await rig.press("Send a test notification");
  assert.match(await page.locator("#tested").innerText(), /^Delivered to/);

  await page.getByRole("link", { name: "Configure" }).click();
  await rig.field("Messaging units").selectOption("2");
  await rig.save();
  await eventually("the webhook", () => bodies.slice(1).some((body) => body.context.newCapacity === "2"));
  await page.getByLabel("Manual scale").check();
  await rig.field("4").check();
  await rig.save();
  await eventually("news of the manual scale", () => bodies.some((body) => body.context.newCapacity === "4"));
  await page.getByRole("link", { name: "Run history" }).click();
  await page.getByText("Notified http://127.0.0.1").first().waitFor();
});

test("exported JSON deploys again to the same setting, and can be edited", async () => {
  await rig.fixedDefault("export", "2");
  await addCondition("[eu]", "2");
  await rig.save();
  const saved = await rig.setting("export");
  await page.getByRole("link", { name: "JSON" }).click();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download").first().click()]);

  const text = rig.field("Autoscale setting");
  const edited = (await text.inputValue()).replaceAll('"2"', '"4"');
  await text.fill(edited.slice(0, -1));
  await rig.press("Save");
  assert.match(await page.locator(".notices").innerText(), /^Not saved/);
  await text.fill(edited);
  await rig.save();
  await rig.awaitUnits("export", 4);

  await rig.run("deploy", await download.path());
  assert.deepEqual(await rig.setting("export"), saved);
  await rig.awaitUnits("export", 2);
});

test("every Service Bus setting of the shared folder survives open, edit and save", async (context) => {
  await rig.namespace("corpus");
  const cases = path.join(REPOSITORY, "tests/offline/fixtures/lint");
  const lint = fs.readdirSync(cases).filter((name) => name.endsWith(".json"));
  const files = [
    ...["corpus/arm-servicebus-autoscale-docs.json", "corpus/bare-servicebus-profiles-pascal-case.json", "traces/default-rules.json"],
    ...lint.filter((name) => !name.startsWith("expected")).map((name) => path.join(cases, name)),
  ];
  const refused = [];
  for (const file of files) {
    const deployed = await rig.run("deploy", path.resolve(SHARED, file), "--namespace", "corpus").catch(() => undefined);
    if (!deployed) {
      refused.push(path.basename(file, ".json"));
      continue;
    }
    const before = await rig.setting("corpus");
    await page.reload();
    await rig.save();
    assert.deepEqual(await rig.setting("corpus"), before, file);
    // An untouched form writes nothing, so make it write twice: there, and back.
    const ways = before.properties.enabled ? ["Manual scale", "Custom autoscale"] : ["Custom autoscale", "Manual scale"];
    for (const way of ways) {
      await page.getByLabel(way).check();
      await rig.save();
    }
    assert.deepEqual(await rig.setting("corpus"), before, file);
  }
  context.diagnostic(`${files.length - refused.length} settings`);
  // These are mistakes that cannot be deployed at all.
  assert.deepEqual(refused, ["capacity-out-of-order", "unknown-metric", "unknown-time-zone"]);
});

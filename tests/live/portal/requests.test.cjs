// A page never claims what did not happen, however a request fails and however long it takes.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { test } = require("node:test");
const { Rig, eventually } = require("./rig.cjs");

let page;
const rig = Rig.forTests((it) => (page = it.page));
rig.expected = /^Failed to load resource/;

const button = (name) => page.getByRole("button", { name, exact: true });

/** From now on, no POST reaches the server. */
const cutOff = () => page.route("**", (route) => (route.request().method() === "POST" ? route.abort() : route.continue()));

test("an edit whose request failed is unsaved, is guarded, and goes with the next Save", async () => {
  await rig.fixedDefault("failing", "1");
  await rig.save();
  await cutOff();
  await rig.field("Messaging units").selectOption("4");
  await rig.settled();
  assert.equal(await rig.notices(), "Your last edit is only on this page. autobus did not answer.");
  assert.equal(await page.evaluate(() => dispatchEvent(new Event("beforeunload", { cancelable: true }))), false);
  await rig.press("Save");
  assert.match(await rig.notices(), /^“Save” may not have worked/);

  await page.unrouteAll();
  await rig.save();
  await rig.awaitUnits("failing", 4);
});

test("a pause that failed is not applied by the next order", async () => {
  await page.goto("/namespaces/failing/history");
  await cutOff();
  await rig.field("Pause scale-out").click();
  await page.getByText("“Pause scale-out” may not have worked").waitFor();
  assert.equal(await rig.field("Pause scale-out").isChecked(), false);

  await page.unrouteAll();
  await rig.press("Pin");
  await page.locator("#summary").getByText("Pinned", { exact: true }).waitFor();
  assert.equal(await page.locator("#summary").getByText("Paused", { exact: true }).count(), 0);
});

test("a double click on Delete removes one rule", async () => {
  await rig.namespace("double");
  await page.getByLabel("Custom autoscale").check();
  for (let rules = 0; rules < 3; rules++) await rig.press("Add a rule");
  await rig.press("Done rule 3");
  // So slowly that the next rule has moved under the pointer by the second click.
  await button("Delete rule 1").hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await rig.settled();
  }
  assert.equal(await page.locator(".rule").count(), 2);
});

test("a slow test says that it is under way, and an edit meanwhile does not lose its results", async () => {
  const waiting = [];
  const receiver = http.createServer((_, reply) => waiting.push(reply));
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  await page.setViewportSize({ width: 320, height: 600 });
  await page.goto("/namespaces/failing/notify");
  for (const path of ["one", "two"]) {
    await rig.press("Add a webhook");
    await page.keyboard.type(`http://127.0.0.1:${receiver.address().port}/${path}`);
  }
  await rig.save();

  await button("Send a test notification").click();
  await page.getByText("Sending, and waiting").waitFor();
  await eventually("both webhooks to be called", () => waiting.length === 2);
  await rig.field("Additional email addresses").fill("ops@example.com");
  for (const reply of waiting) reply.end();
  await rig.settled();
  assert.equal(await page.locator("#tested").getByText(/^Delivered to/).count(), 2);
  assert.equal(await rig.field("Additional email addresses").inputValue(), "ops@example.com");
  assert.equal(await rig.notices(), "You have unsaved changes.");
  assert.ok((await page.locator(".savebar").boundingBox()).height < 100);
});

// What a field cannot take is an error at that field, and is never saved as something else.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Rig } = require("./rig.cjs");

let page;
const rig = Rig.forTests((it) => (page = it.page));

const profiles = async (name) => (await rig.setting(name)).properties.profiles;

/** A new namespace with the two usual rules saved, and the first one open. */
async function withRules(name) {
  await rig.namespace(name);
  await page.getByLabel("Custom autoscale").check();
  await rig.press("Add a rule");
  await rig.press("Add a rule");
  await rig.save();
  await rig.press("Edit rule 1");
}

/** Presses Save, which must be refused and lead to the field, and gives the error there. */
async function refusal(label) {
  await rig.press("Save");
  assert.match(await rig.notices(), /^Not saved/);
  return rig.field(label).evaluate((it) => it === document.activeElement && it.ariaDescribedByElements[0].innerText);
}

test("a number or a duration that is mistyped, emptied or out of range is not saved", async () => {
  await withRules("typed");
  const saved = await profiles("typed");
  for (const [label, text, error] of [
    ["Threshold", "8-0", /Threshold needs a number/],
    ["Threshold", "", /Threshold needs a number/],
    ["Threshold", "-75", /from 0 up/],
    ["Duration (minutes)", "ten", /Duration needs a number of minutes/],
    ["Duration (minutes)", "900", /“Duration” is 15 hours/],
    ["Cool down (minutes)", "", /Cool down needs/],
    ["Default condition", " ", /needs a name/],
  ]) {
    const before = await rig.field(label).inputValue();
    await rig.field(label).fill(text);
    const told = await refusal(label);
    assert.match(told, error);
    assert.doesNotMatch(told, /profile|timeWindow|properties/);
    assert.equal(await rig.field(label).inputValue(), text);
    await rig.field(label).fill(before);
  }
  assert.deepEqual(await profiles("typed"), saved);
});

test("a date that does not exist, or half a time, is not saved", async () => {
  await rig.fixedDefault("dated", "1");
  await rig.press("Add a scale condition");
  await rig.field("End time").clear();
  await rig.save();
  await rig.field("End time").pressSequentially("11");
  assert.match(await refusal("End time"), /a whole time of day/);

  await rig.field("Specify start/end dates").check();
  await rig.field("Start date").fill("2098-04-01T00:00");
  await rig.field("End date").fill("2098-04-02T00:00");
  await rig.save();
  await rig.field("End date").pressSequentially("0431", { delay: 300 });
  assert.match(await refusal("End date"), /a date that exists/);
  await rig.field("End date").fill("2098-03-01T00:00");
  assert.match(await refusal("End date"), /“End date” is before “Start date”/);
  assert.equal((await profiles("dated"))[0].fixedDate.end, "2098-04-02T00:00:00");
});

test("an error that is out of sight is brought into it, or stops no Save", async () => {
  await withRules("hidden");
  await page.getByText("Dimensions and time grain").click();
  await rig.field("Time grain (minutes)").fill("x");
  await rig.press("Done rule 1");
  assert.match(await refusal("Time grain (minutes)"), /Time grain needs/);
  await rig.field("Time grain (minutes)").fill("1");

  await rig.field("Operation").selectOption("Increase count by");
  await rig.field("Amount").fill("1.5");
  await rig.field("Operation").selectOption("Increase to the next size");
  await rig.save();

  const saved = await profiles("hidden");
  await rig.field("Minimum").selectOption("16");
  await page.getByLabel("Manual scale").check();
  await rig.save();
  assert.match(await rig.notices(), /had errors, and were left out/);
  assert.deepEqual(await profiles("hidden"), saved);
});

test("a save with warnings says so", async () => {
  await withRules("warned");
  await rig.field("Threshold").fill("30");
  await rig.save();
  assert.match(await rig.notices(), /The setting has \d+ warnings?: see Checks/);
});

test("a recipient that cannot be reached is marked, with no path in the message", async () => {
  await page.goto("/namespaces/warned/notify");
  await rig.field("Additional email addresses").fill("ops@example.com; nobody");
  assert.match(await refusal("Additional email addresses"), /“Additional email addresses” must/);
  assert.doesNotMatch(await page.locator("#form").innerText(), /notifications\[|customEmails|autobus serve/);
  await rig.press("Discard");
  await rig.press("Add a webhook");
  await rig.field("Webhook 1").fill("example.com/hook");
  assert.match(await refusal("Webhook 1"), /needs a whole address/);
});

test("a time zone is found by a city, and shown with its offset", async () => {
  await rig.fixedDefault("zoned", "1");
  await rig.press("Add a scale condition");
  assert.match(await rig.field("Time zone").evaluate((it) => it.list.querySelector("[value=Rome]").label), /^UTC\+0[12]:00/);
  await rig.field("Time zone").fill("Roam");
  assert.match(await refusal("Time zone"), /a city or a zone/);
  await rig.field("Time zone").fill("Rome");
  await rig.save();
  assert.equal((await profiles("zoned"))[0].recurrence.schedule.timeZone, "W. Europe Standard Time");
  assert.match(await page.locator(".schedule").innerText(), /is now UTC\+0[12]:00: .*Rome/);
});

test("a pasted resource is judged as it is pasted", async () => {
  await withRules("pasted");
  const saved = await rig.setting("pasted");
  await page.getByRole("link", { name: "JSON" }).click();
  const paste = async (change) => {
    const resource = structuredClone(saved);
    change(resource, resource.properties.profiles[0].rules[0].metricTrigger);
    await rig.field("Autoscale setting").fill(JSON.stringify(resource));
    await rig.settled();
    return (await page.getByRole("alert").allInnerTexts()).join();
  };
  const namespace = (name) => `[resourceId('Microsoft.ServiceBus/namespaces', ${name})]`;
  assert.match(await paste((resource) => (resource.location = "westus")), /cannot move to westus/);
  assert.match(await paste((_, trigger) => (trigger.metricResourceUri = namespace("parameters('name')"))), /the expression/);
  await rig.press("Save");
  assert.match(await rig.notices(), /^Not saved/);
  assert.equal(await paste((_, trigger) => (trigger.metricResourceUri = namespace("'pasted'"))), "");
  await rig.save();
  assert.deepEqual(await rig.setting("pasted"), saved);
});

test("a deployment's error is brought into view", async () => {
  const parameters = Object.fromEntries([..."abcdefghijklmn"].map((name) => [name, { type: "string" }]));
  await page.goto("/deploy");
  await page.locator("[type=file]").setInputFiles(rig.write({ parameters, resources: [] }));
  await rig.press("Deploy");
  const { y, height } = await page.getByRole("alert").boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height);
});

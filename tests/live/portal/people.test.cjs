// People sign in through a provider, to the portal and the command line, and get only their roles.

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { request } = require("playwright-core");
const { Provider, newKey } = require("./provider.cjs");
const { BINARY, Rig } = require("./rig.cjs");

const ROLES = ["nobody", "reader", "operator", "owner"];
const SECRET = "hook-secret";
const [rig, provider] = [new Rig(), new Provider()];
/** A browser for each role. */
const pages = {};

before(async () => {
  await rig.start(...(await provider.listen()));
  await provider.start(rig.origin);
  await rig.fixedDefault("orders", "1");
  await rig.save();
  // The provider has no such path, so a notification goes no further than this test.
  await rig.page.goto("/namespaces/orders/notify");
  await rig.press("Add a webhook");
  await rig.page.keyboard.type(`${provider.issuer}/${SECRET}`);
  await rig.save();
  for (const role of ROLES) pages[role] = role === "nobody" ? await rig.stranger() : await signIn(role);
});
after(() => rig.stop());

/** A new browser that asks for `address`, and signs in at the provider on the way. */
async function signIn(account, address = "/", prepare = () => {}) {
  const page = await rig.stranger();
  await prepare(page);
  await page.goto(address);
  await page.getByRole("link", { name: "Sign in" }).click();
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: "Continue" }).click();
  await page.waitForURL((url) => url.origin === rig.origin);
  return page;
}

const statusOf = async (page) => (await page.request.get("/")).status();
const home = (role) => path.join(rig.folder, role);

/** Runs a command on a machine that has nothing of the server's but its certificate. */
async function remotely(role, words, answer, variables = {}) {
  const env = { AUTOBUS_DATA: home(role), SSL_CERT_FILE: rig.connection.caFile, ...variables };
  const child = spawn(BINARY, [...words, "--server", rig.connection.apiUrl], { env });
  let text = "";
  child.stdout.on("data", (data) => (text += data));
  child.stderr.on("data", async (data) => {
    text += data;
    const prompt = text.match(/Sign in at (\S+)\nand paste the code here: $/);
    if (prompt) child.stdin.end(`${await answer(prompt[1])}\n`);
  });
  return { status: (await once(child, "close"))[0], text };
}

const login = (role) => remotely(role, ["login"], async (address) => (await pages[role].goto(address), pages[role].locator("#code").inputValue()));

test("signing in leads to the page that was asked for, and signing out ends the session", async () => {
  const page = await signIn("operator", "/namespaces/orders/history?minutes=60");
  assert.match(page.url(), /orders\/history\?minutes=60$/);
  assert.match(await page.locator("header").innerText(), /operator@example.com\s+Operator/);
  const cookies = await page.context().cookies();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("link", { name: "Sign in" }).waitFor();
  await rig.audit("signed out", page);
  await page.context().addCookies(cookies);
  assert.equal(await statusOf(page), 401);
});

test("a link from the command signs in one browser only", async () => {
  const { portalUrl } = await rig.run("portal");
  const [first, second] = [await rig.stranger(), await rig.stranger()];
  for (const page of [first, second]) await page.goto(portalUrl);
  assert.deepEqual([await statusOf(first), await statusOf(second)], [200, 401]);
  assert.match(await second.locator("#problem").innerText(), /works once/);
});

test("whoever has no role gets nothing", async () => {
  const page = await signIn("outsider");
  assert.match(await page.locator("#problem").innerText(), /outsider@example.com, and none of your groups/);
  assert.equal(await statusOf(page), 401);
});

test("a token with the wrong audience, issuer, nonce or key, or that has expired, is refused", async () => {
  for (const [spoil, why] of [
    [{ aud: "another" }, /audience/],
    [{ iss: "https://another.example" }, /issuer/],
    [{ exp: Math.floor(Date.now() / 1000) - 60 }, /expired/],
    [{ nonce: "another" }, /nonce/],
    [{ key: newKey() }, /Signature/],
  ]) {
    provider.spoil = spoil;
    const page = await signIn("owner");
    assert.match(await page.locator("#problem").innerText(), why);
    assert.equal(await statusOf(page), 401);
  }
  // Signed again with nothing changed, it is taken: so each refusal above was for its own cause.
  provider.spoil = {};
  assert.equal(await statusOf(await signIn("owner")), 200);
  provider.spoil = undefined;
});

test("a code is refused the second time, with the first browser's cookie or without", async () => {
  let callback;
  const watch = (page) => page.on("request", (asked) => asked.url().includes("/callback?") && (callback = asked));
  assert.equal(await statusOf(await signIn("owner", "/", watch)), 200);
  const { cookie } = await callback.allHeaders();
  for (const [headers, why] of [[{ cookie }, /invalid_grant/], [{}, /not started in this browser/]]) {
    const reply = await fetch(callback.url(), { headers, redirect: "manual" });
    assert.equal(reply.status, 401);
    assert.match(await reply.text(), why);
  }
});

test("the provider's new key is picked up", async () => {
  await provider.start(rig.origin);
  assert.equal(await statusOf(await signIn("reader")), 200);
});

/** Each role from `least` up must be served, and each below refused. Only an owner sees the secret. */
async function walk(what, least, ask) {
  for (const role of ROLES) {
    const reply = await ask(role);
    const expected = role === "nobody" ? 401 : ROLES.indexOf(role) < ROLES.indexOf(least) ? 403 : "served";
    assert.equal([401, 403].includes(reply.status()) || reply.status() >= 500 ? reply.status() : "served", expected, `${role}: ${what}`);
    if (role !== "owner") assert.ok(!(await reply.text()).includes(SECRET), `${role} sees a secret in ${what}`);
  }
}

test("every page and action of the portal, as each role and as nobody", async () => {
  const orders = "/namespaces/orders";
  const tabs = ["", "/json", "/notify", "/history", "/history.csv", "/template.json", "/setting.tf", "/setting.bicep", "/chart?minutes=10", "/rule-chart"];
  for (const address of ["/", "/command-line", "/missing", ...tabs.map((tab) => orders + tab)]) {
    await walk(address, "reader", (role) => pages[role].request.get(address));
  }
  for (const address of ["/deploy", "/attach"]) await walk(address, "owner", (role) => pages[role].request.get(address));

  for (const [page, address, least, edits] of [
    [orders, orders, "reader", { "condition/0/units": "2" }],
    [orders, `${orders}/backtest`, "reader", {}],
    [orders, `${orders}/policies`, "reader", {}],
    [`${orders}/history`, `${orders}/orders`, "operator", { "pause-in": "false" }],
    [`${orders}/history`, `${orders}/orders`, "operator", { pin: "", unpin: "" }],
    [orders, orders, "operator", { enabled: "false", units: "1", save: "" }],
    [orders, orders, "operator", { enabled: "true", save: "" }],
    [orders, orders, "owner", { "condition/0/name": "Renamed", save: "" }],
    [orders, orders, "owner", { "condition/0/name": "Again", overwrite: "" }],
    [`${orders}/notify`, `${orders}/notify`, "owner", { "notify/0/addresses": "ops@example.com", save: "" }],
    [`${orders}/notify`, `${orders}/notify`, "owner", { test: "" }],
    ["/attach", "/attach", "owner", { attach: "" }],
    ["/deploy", "/deploy", "owner", { "what-if": "" }],
  ]) {
    await walk(`${address} ${Object.keys(edits)}`, least, async (role) => {
      const viewer = role === "nobody" || !page.startsWith(orders) ? pages.owner : pages[role];
      await viewer.goto(page);
      const data = { state: await viewer.locator("#form").getAttribute("data-state"), edits: Object.entries(edits) };
      return pages[role].request.post(address, { data, headers: { origin: rig.origin } });
    });
  }
  assert.match(JSON.stringify(await rig.setting("orders")), new RegExp(SECRET));
});

test("pages offer each role only what it may do", async () => {
  const { reader, operator } = pages;
  await reader.goto("/namespaces/orders/history");
  assert.ok(await reader.getByRole("button", { name: "Pin" }).isDisabled());
  for (const tab of ["/notify", ""]) {
    await reader.goto(`/namespaces/orders${tab}`);
    await rig.audit(`reader ${tab}`, reader);
  }
  assert.equal(await reader.getByRole("button", { name: "Save" }).or(reader.getByRole("link", { name: "Deploy" })).count(), 0);

  await operator.goto("/namespaces/orders");
  await operator.getByLabel("Messaging units", { exact: true }).selectOption("2");
  await operator.getByText("As an operator you can try such changes").waitFor();
  await operator.getByRole("button", { name: "Discard" }).click();
  await operator.getByLabel("Manual scale").check();
  await operator.getByLabel("4", { exact: true }).check();
  await operator.getByRole("button", { name: "Save" }).click();
  await rig.awaitUnits("orders", 4);
  await rig.run("scale", "orders", "auto");
});

test("the command line signs in with a code that works once", async () => {
  assert.match((await remotely("operator", ["status"])).text, /not signed in; run `autobus login --server https:/);
  assert.match((await login("operator")).text, /Signed in as operator@example.com \(operator\)/);
  await rig.audit("command line", pages.operator);
  const again = await remotely("another", ["login"], () => pages.operator.locator("#code").inputValue());
  assert.deepEqual([again.status, /wrong, used/.test(again.text)], [1, true]);
  assert.equal(fs.statSync(path.join(home("operator"), "logins.json")).mode & 0o777, 0o600);

  assert.equal((await remotely("operator", ["pin", "orders", "2", "--reason", "a sale"])).status, 0);
  const { text } = await remotely("operator", ["history", "orders", "--all"]);
  assert.match(text, /operator@example.com, through the command line: a sale/);
  assert.match(text, /operator@example.com, through the portal/);
  await rig.awaitUnits("orders", 2);
  const keys = await remotely("operator", ["keys", "orders"]);
  assert.deepEqual([keys.status, /takes the role of owner, and yours is operator/.test(keys.text)], [1, true]);
});

test("a script signs in from elsewhere as a shared identity", async () => {
  const { clientId, clientSecret } = await rig.run("identity", "--reader");
  const variables = { AUTOBUS_CLIENT_ID: clientId, AUTOBUS_CLIENT_SECRET: clientSecret };
  assert.match((await remotely("script", ["status"], undefined, variables)).text, /orders/);
  assert.equal((await remotely("script", ["pause", "orders"], undefined, variables)).status, 1);
});

test("every route of the API, as each role and as nobody, and after logging out", async () => {
  const api = await request.newContext({ baseURL: rig.connection.apiUrl, ignoreHTTPSErrors: true });
  const [cookie] = (await pages.owner.context().cookies()).filter(({ name }) => name.startsWith("autobus"));
  // The portal's cookie is worth nothing to the API.
  const tokens = { nobody: cookie.value };
  for (const role of ROLES.slice(1)) {
    await login(role);
    tokens[role] = Object.values(JSON.parse(fs.readFileSync(path.join(home(role), "logins.json"))))[0].token;
  }
  const call = (method, address, data) => (role) =>
    api.fetch(`${address}?api-version=2024-01-01`, { method, data, headers: { authorization: `Bearer ${tokens[role]}` } });
  const { id, setting } = (await rig.run("status", "orders")).namespaces[0];
  const [own, group] = ["/autobus/v1", id.split("/providers")[0]];
  const orders = `${own}/namespaces/orders`;
  const reads = ["/metrics", `${own}/session`, `${own}/namespaces`, orders, `${orders}/history`, `${orders}/forecast`, "/subscriptions",
    group, id, `${id}/queues`, setting, `${group}/providers/Microsoft.Insights/autoscaleSettings`, `${group}/providers/Microsoft.Resources/deployments`];
  for (const [least, method, address, data] of [
    ...reads.map((address) => ["reader", "GET", address]),
    ["reader", "POST", `${own}/links`],
    ["operator", "PUT", `${orders}/pin`, "null"],
    ["operator", "PUT", `${orders}/pause`, {}],
    ["operator", "PUT", `${orders}/scale`, { units: null }],
    ["owner", "POST", `${orders}/notify`],
    ["owner", "POST", `${own}/namespaces`, {}],
    ["owner", "DELETE", `${orders}/attachment`],
    ["owner", "POST", `${own}/identities/owner/listSecret`],
    ["owner", "POST", `${own}/identities/reader/rotate`],
    ["owner", "POST", `${id}/authorizationRules/RootManageSharedAccessKey/listKeys`],
    ["owner", "PATCH", id, { tags: {} }],
    ["owner", "PUT", `${id}/queues/scale`, {}],
    ["owner", "DELETE", `${id}/queues/scale`],
    ["owner", "PUT", `${group}/providers/Microsoft.Resources/deployments/one`, {}],
  ]) {
    await walk(`${method} ${address}`, least, call(method, address, data));
  }
  assert.match((await remotely("owner", ["logout"])).text, /Signed out/);
  assert.equal((await call("GET", orders)("owner")).status(), 401);
  await api.dispose();
});

// A real `autobus serve`, a stand-in for Azure beside it, and a Chromium that has signed in.

const assert = require("node:assert/strict");
const { execFile, execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, afterEach, before } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { promisify } = require("node:util");
const axe = require("axe-core");
const { chromium } = require("playwright-core");
const azure = require("./azure.cjs");

const REPOSITORY = path.resolve(__dirname, "../../..");
const BINARY = path.resolve(process.env.AUTOBUS ?? path.join(REPOSITORY, "target/debug/autobus"));
/** Generous, because tests share a loaded machine. A test that passes never waits this long. */
const PATIENCE = Number(process.env.PATIENCE ?? 90_000);
const QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
  "--disable-component-update", "--disable-sync"];

/** Polls until `probe` gives something. */
async function eventually(what, probe) {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(100)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

class Rig {
  /** What the browser complained of: script errors, and breaches of the content security policy. */
  complaints = [];
  /** A pattern for the complaints that a file's tests bring about on purpose. */
  expected;

  /** One that runs for a file's tests, and fails any of them that the browser complains of. */
  static forTests(prepare, ...options) {
    const rig = new Rig();
    before(async () => {
      await rig.start(...options);
      await prepare(rig);
    });
    afterEach(async () => {
      await rig.page.unrouteAll();
      assert.deepEqual(rig.complaints.splice(0).filter((it) => !rig.expected?.test(it)), []);
    });
    after(() => rig.stop());
    return rig;
  }

  /** Starts all three. `options` are further ones for `serve`. */
  async start(...options) {
    this.folder = fs.mkdtempSync(path.join(os.tmpdir(), "autobus-portal-"));
    const data = path.join(this.folder, "data");
    this.options = { cwd: this.folder, env: { ...(await azure.start(this.folder)), AUTOBUS_DATA: data } };
    this.server = this.spawn("serve", "--api", "127.0.0.1:0", "--portal", "127.0.0.1:0", ...options);
    const ready = path.join(data, "connection.json");
    await eventually("serve to be ready", () => fs.existsSync(ready));
    this.connection = JSON.parse(fs.readFileSync(ready));
    const link = this.connection.portalUrl;
    this.origin = new URL(link).origin;

    const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
    this.browser = await chromium.launch({ executablePath, args: QUIET });
    this.page = await this.stranger();
    this.context = this.page.context();
    this.page.on("pageerror", (error) => this.complaints.push(error.message));
    this.page.on("console", (message) => message.type() === "error" && this.complaints.push(message.text()));
    this.page.on("dialog", (dialog) => dialog.accept());
    await this.page.goto(link);
  }

  /** A page in a browser that has no cookies. */
  async stranger() {
    const context = await this.browser.newContext({ baseURL: this.origin, viewport: { width: 1280, height: 900 } });
    context.setDefaultTimeout(PATIENCE);
    return context.newPage();
  }

  async stop() {
    await this.browser?.close();
    if (this.server.kill()) await once(this.server, "exit");
    fs.rmSync(this.folder, { recursive: true });
  }

  /** Starts a command that runs until it is killed. */
  spawn(...words) {
    return spawn(BINARY, words, { ...this.options, stdio: "ignore" });
  }

  /** What a command that must succeed prints. */
  async print(...words) {
    return (await promisify(execFile)(BINARY, words, this.options)).stdout;
  }

  /** Its answer as JSON. */
  async run(...words) {
    return JSON.parse(await this.print(...words, "--format", "json"));
  }

  /** Writes a document to a file, and gives its path. */
  write(document) {
    const file = path.join(this.folder, "document.json");
    fs.writeFileSync(file, JSON.stringify(document));
    return file;
  }

  /** Deploys a namespace with a queue, and opens its Configure tab. */
  async namespace(name) {
    const type = "Microsoft.ServiceBus/namespaces";
    const resources = [
      { type, apiVersion: "2024-01-01", name, location: "eastus", sku: { name: "Premium" } },
      { type: `${type}/queues`, apiVersion: "2024-01-01", name: `${name}/new`, dependsOn: [name] },
    ];
    await this.run("deploy", this.write({ resources }));
    await this.page.goto(`/namespaces/${name}`);
  }

  /** A new namespace, with custom autoscale chosen and a default of a specific size. */
  async fixedDefault(name, units) {
    await this.namespace(name);
    await this.page.getByLabel("Custom autoscale").check();
    await this.page.getByLabel("Scale to specific messaging units").check();
    await this.page.getByLabel("Messaging units", { exact: true }).selectOption(units);
  }

  /** Attaches the stand-in's namespace, `checkout`, and waits for its past to be loaded. */
  async attach() {
    await this.run("azure", "attach", azure.ID);
    const history = async () => (await this.context.request.get("/namespaces/checkout/history.csv")).text();
    await eventually("past metrics", async () => (await history()).includes("days of past metrics"));
  }

  async awaitUnits(name, units) {
    await eventually(`${name} to have ${units} units`, async () => (await this.run("status", name)).namespaces[0].units === units);
  }

  /** The saved setting of a namespace, as the portal exports it. */
  async setting(name) {
    return (await (await this.context.request.get(`/namespaces/${name}/template.json`)).json()).resources[0];
  }

  field(label, within = this.page) {
    return within.getByLabel(label, { exact: true });
  }

  /** Presses a button, and waits until the form shows what came of it. */
  async press(name, within = this.page) {
    await within.getByRole("button", { name, exact: true }).click();
    await this.settled();
  }

  async settled() {
    await this.page.locator("form:not([aria-busy])#form").waitFor();
  }

  /** Keeps a picture of the page for a person to look at, if AUTOBUS_PICTURES names a folder. */
  async picture(name, page = this.page) {
    const folder = process.env.AUTOBUS_PICTURES;
    if (folder) await page.screenshot({ path: path.join(folder, `${name.replaceAll(/\W+/g, "-")}.png`), fullPage: true });
  }

  /** Fails on any finding of axe, and if the page is wider than its window. */
  async audit(name, page = this.page) {
    await this.picture(name, page);
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`), [], name);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} overflows`);
  }

  /** What the save bar says. */
  notices(page = this.page) {
    return page.locator(".notices").innerText();
  }

  /** The values of a line of the chart. */
  line(name) {
    return this.page.locator(".chart[data-drawn]").evaluate((chart, name) => chart.data.findLast((it) => it.name === name), name);
  }

  /** Presses Save, which must succeed. */
  async save() {
    await this.press("Save");
    assert.match(await this.notices(), /^Saved\./);
  }
}

module.exports = { BINARY, REPOSITORY, Rig, eventually };

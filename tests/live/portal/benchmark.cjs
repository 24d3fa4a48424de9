// Times the portal's pages, and its chart of 30 days in Chromium. See docs/performance.md.

const { Rig } = require("./rig.cjs");

const HISTORY = "/namespaces/checkout/history?minutes=43200";
const PAGES = ["/", "/namespaces/checkout", HISTORY, "/namespaces/checkout/json", "/namespaces/checkout/notify",
  "/namespaces/checkout/chart?minutes=43200"];

/** Prints the median and the worst of several measurements. */
async function report(what, runs, measure) {
  const times = [];
  while (times.length < runs) times.push(await measure());
  times.sort((a, b) => a - b);
  console.log(`${times[runs >> 1].toFixed(1).padStart(7)} ms, at worst ${times.at(-1).toFixed(1).padStart(7)}  ${what}`);
}

async function main() {
  const rig = new Rig();
  await rig.start();
  try {
    await rig.attach();
    const { page } = rig;
    const fetched = ([address, body]) => {
      const [started, headers] = [performance.now(), { "content-type": "application/json" }];
      const reply = fetch(address, body && { method: "POST", headers, body });
      return reply.then((it) => it.text()).then(() => performance.now() - started);
    };
    for (const address of PAGES) await report(address, 21, () => page.evaluate(fetched, [address]));

    await page.goto("/namespaces/checkout");
    const state = await page.locator("#form").getAttribute("data-state");
    const edit = JSON.stringify({ state, edits: [["condition/0/rule/0/metricTrigger.threshold", "80"]] });
    await report("an edit, with its checks", 21, () => page.evaluate(fetched, ["/namespaces/checkout", edit]));
    await report("a backtest of 14 days", 21, () => page.evaluate(fetched, ["/namespaces/checkout/backtest", edit]));

    await page.addInitScript(() => {
      const observer = new MutationObserver(() => requestAnimationFrame(() => (window.drawn ??= performance.now())));
      observer.observe(document, { subtree: true, attributeFilter: ["data-drawn"] });
    });
    const drawn = async () => {
      await page.goto(HISTORY);
      return (await page.waitForFunction(() => window.drawn, null, { polling: 200 })).jsonValue();
    };
    await report("from asking for 30 days until they are drawn, with nothing cached", 1, drawn);
    await report("the same again", 7, drawn);
  } finally {
    await rig.stop();
  }
}

main();

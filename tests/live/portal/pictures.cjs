// Takes the pictures in docs/images. Run it as benchmark.cjs is run; see docs/performance.md.

const path = require("node:path");
const azure = require("./azure.cjs");
const { REPOSITORY, Rig } = require("./rig.cjs");

async function main() {
  const rig = new Rig();
  await rig.start();
  try {
    const { page } = rig;
    const take = async (name, height) => {
      await page.mouse.move(0, 0);
      await page.evaluate(() => (document.activeElement.blur(), scrollTo(0, 0)));
      await page.screenshot({ path: path.join(REPOSITORY, `docs/images/${name}.png`), clip: { x: 0, y: 0, width: 1280, height } });
    };
    await page.setViewportSize({ width: 1280, height: 1250 });
    await rig.attach();

    await page.goto("/namespaces/checkout");
    await rig.press("Add a scale condition");
    await page.getByLabel("Scale condition", { exact: true }).fill("Office hours");
    await page.getByLabel("Messaging units", { exact: true }).selectOption("8");
    await rig.press("Edit rule 2");
    await page.getByLabel("Threshold", { exact: true }).fill("45");
    await page.locator(".chart").getByText("45%").waitFor();
    await page.locator(".panel:not([aria-busy]) .verdict").waitFor();
    await take("configure", 1250);

    await page.goto("/namespaces/checkout/history?minutes=10080");
    await page.locator(".chart[data-drawn]").waitFor();
    await take("history", 1000);

    const names = ["billing", "catalogue", "invoices", "mail", "payments-hot", "returns", "search", "shipping-blind"];
    await rig.run("deploy", rig.write({ resources: names.map(azure.setting) }));
    await page.goto("/");
    for (const name of ["Overloaded 1", "No Metrics 1"]) await page.getByRole("link", { name }).waitFor();
    await take("namespaces", 820);
  } finally {
    await rig.stop();
  }
}

main();

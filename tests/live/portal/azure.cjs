// A stand-in for Azure on loopback, with one namespace whose synthetic past is as long as is asked.

const { execFileSync } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const https = require("node:https");
const path = require("node:path");

const GROUP = "/subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/shop";
const ID = `${GROUP}/providers/Microsoft.ServiceBus/namespaces/checkout`;
const MINUTE = 60_000;
/** The one minute in which CPU is at 100%. */
const SPIKE = (Math.floor(Date.now() / MINUTE) - 3 * 1440) * MINUTE;

/** What a test may change: whether Azure Monitor fails, and a size that someone set. */
const world = { isMonitorDown: false, units: undefined };

/** A working day's swell with a lighter weekend, and the size that someone kept for it. */
function reading(time) {
  const date = new Date(time);
  const hour = date.getUTCHours() + date.getUTCMinutes() / 60;
  const swell = Math.exp(-(((hour - 13.5) / 4) ** 2)) * (date.getUTCDay() % 6 ? 4.6 : 1.9);
  const ripple = 1 + 0.06 * Math.sin(time / 1.9e6) + 0.05 * Math.sin(time / 3.1e5);
  const units = hour >= 8 && hour < 19 ? (date.getUTCDay() % 6 ? 8 : 4) : 2;
  const cpu = time === SPIKE ? 100 : Math.min(90, (100 * (0.5 + swell) * ripple) / units);
  return { ObservedCapacity: units, NamespaceCpuUsage: cpu, NamespaceMemoryUsage: 14 + cpu / 6 };
}

function metrics(query) {
  const [start, end] = query.get("timespan").split("/").map(Date.parse);
  const series = (name) => {
    const data = [];
    for (let time = Math.ceil(start / MINUTE) * MINUTE; time < end; time += MINUTE) {
      data.push({ timeStamp: new Date(time), average: reading(time)[name] });
    }
    return { name: { value: name }, timeseries: [{ data }] };
  };
  return { timespan: query.get("timespan"), value: query.get("metricnames").split(",").map(series) };
}

function answer({ pathname, searchParams }) {
  if (pathname.endsWith("/token")) return { access_token: "token", token_type: "Bearer", expires_in: 3600, ext_expires_in: 3600 };
  if (pathname.endsWith("/metrics")) return metrics(searchParams);
  const sku = { name: "Premium", capacity: world.units ?? reading(Date.now()).ObservedCapacity };
  const namespace = { id: ID, location: "westeurope", sku };
  if (pathname === ID) return namespace;
  if (pathname.endsWith("/namespaces")) return { value: [namespace] };
  if (!pathname.endsWith("/autoscalesettings")) return { value: [] };
  const { properties } = require("../../../examples/orders.json");
  const aimed = JSON.stringify(properties).replaceAll(properties.targetResourceUri, ID);
  return { value: [{ id: `${GROUP}/providers/Microsoft.Insights/autoscalesettings/own`, properties: JSON.parse(aimed) }] };
}

/** Starts it, and gives the variables that make autobus take it for Azure. */
async function start(folder) {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => path.join(folder, name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=azure " +
    "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });
  const server = https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, (asked, reply) => {
    reply.setHeader("content-type", "application/json");
    const url = new URL(asked.url, "https://127.0.0.1");
    const fails = world.isMonitorDown && url.pathname.endsWith("/metrics");
    reply.statusCode = fails ? 500 : 200;
    reply.end(JSON.stringify(fails ? { error: { code: "InternalServerError", message: "Monitor is down." } } : answer(url)));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const origin = `https://127.0.0.1:${server.address().port}`;
  return {
    AUTOBUS_AZURE_ENDPOINT: origin,
    AZURE_AUTHORITY_HOST: origin,
    AZURE_TENANT_ID: "tenant",
    AZURE_CLIENT_ID: "client",
    AZURE_CLIENT_SECRET: "secret",
    SSL_CERT_FILE: cert,
  };
}

module.exports = { ID, start, world };

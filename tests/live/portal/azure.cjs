// A stand-in for Azure on loopback, with one namespace whose synthetic past is as long as is asked,
// and any others that a test aims a setting at.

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
/** The namespaces that have been asked to resize. None ever finishes. */
const resizing = new Set();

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

/** The other namespaces have 2 units. Each behaves as the end of its name says. */
const others = new Set();
const idOf = (name) => ID.replace(/checkout$/, name);
const steady = (name) => () => ({ ObservedCapacity: 2, NamespaceCpuUsage: name.endsWith("hot") ? 99 : 50, NamespaceMemoryUsage: 20 });

/** The example's setting, at most 2 units, as a template's resource for another namespace. */
function setting(name) {
  others.add(name);
  const properties = aimedAt(idOf(name));
  for (const profile of properties.profiles) profile.capacity = { minimum: "1", maximum: "2", default: "2" };
  return { type: "Microsoft.Insights/autoscaleSettings", apiVersion: "2022-10-01", name, location: "westeurope", properties };
}

function aimedAt(id) {
  const { properties } = require("../../../examples/orders.json");
  return JSON.parse(JSON.stringify(properties).replaceAll(properties.targetResourceUri, id));
}

function metrics(query, read) {
  const [start, end] = query.get("timespan").split("/").map(Date.parse);
  const series = (name) => {
    const data = [];
    for (let time = Math.ceil(start / MINUTE) * MINUTE; time < end; time += MINUTE) {
      data.push({ timeStamp: new Date(time), average: read(time)[name] });
    }
    return { name: { value: name }, timeseries: [{ data }] };
  };
  return { timespan: query.get("timespan"), value: query.get("metricnames").split(",").map(series) };
}

function describe(name) {
  const capacity = others.has(name) ? 2 : (world.units ?? reading(Date.now()).ObservedCapacity);
  const properties = resizing.has(name) ? { provisioningState: "Updating" } : undefined;
  return { id: idOf(name), location: "westeurope", sku: { name: "Premium", capacity }, properties };
}

/** The status and the body of the reply. */
function answer(method, { pathname, searchParams }) {
  const name = pathname.match(/\/namespaces\/([^/]+)/)?.[1];
  if (pathname.endsWith("/token")) return [200, { access_token: "token", token_type: "Bearer", expires_in: 3600, ext_expires_in: 3600 }];
  if (name?.endsWith("refusing")) return [403, { error: { code: "AuthorizationFailed", message: "No access." } }];
  if (pathname.endsWith("/metrics")) {
    if (world.isMonitorDown) return [500, { error: { code: "InternalServerError", message: "Monitor is down." } }];
    return [200, metrics(searchParams, name?.endsWith("blind") ? () => ({}) : others.has(name) ? steady(name) : reading)];
  }
  if (method === "PATCH") resizing.add(name);
  if (pathname === idOf(name)) return [200, describe(name)];
  if (pathname.endsWith("/namespaces")) return [200, { value: ["checkout", ...others].filter((it) => !it.endsWith("refusing")).map(describe) }];
  if (!pathname.endsWith("/autoscalesettings")) return [200, { value: [] }];
  const own = (name) => ({
    id: `${GROUP}/providers/Microsoft.Insights/autoscalesettings/${name}-own`,
    properties: { ...aimedAt(idOf(name)), enabled: !name.endsWith("unrivalled") },
  });
  return [200, { value: ["checkout", ...others].map(own) }];
}

/** Starts it, and gives the variables that make autobus take it for Azure. */
async function start(folder) {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => path.join(folder, name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=azure " +
    "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });
  const server = https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, (asked, reply) => {
    reply.setHeader("content-type", "application/json");
    const [status, body] = answer(asked.method, new URL(asked.url, "https://127.0.0.1"));
    reply.statusCode = status;
    reply.end(JSON.stringify(body));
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

module.exports = { ID, idOf, setting, start, world };

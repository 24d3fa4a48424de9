// The scenarios that every SDK runs, with the JavaScript SDK. entities.json has their entities.
// It is CommonJS so that NODE_PATH can say where the SDK is installed.

const assert = require("node:assert/strict");
const { env } = require("node:process");
const { it } = require("node:test");

const { ServiceBusClient } = require("@azure/service-bus");

/** @import { TestContext } from "node:test" */
/** @import { ServiceBusMessage, ServiceBusReceivedMessage, ServiceBusReceiver } from "@azure/service-bus" */

const PATIENCE_MS = 30_000;
const HOUR_MS = 3_600_000;

/**
 * With no retries, a dropped connection fails the test.
 * @param {TestContext} context
 * @param {string} connectionString
 * @returns {ServiceBusClient}
 */
function connect(context, connectionString = env.CONNECTION_STRING) {
  const client = new ServiceBusClient(connectionString, { retryOptions: { maxRetries: 0 } });
  context.after(() => client.close());
  return client;
}

/** @type {(client: ServiceBusClient, entity: string, ...messages: ServiceBusMessage[]) => Promise<void>} */
const send = (client, entity, ...messages) => client.createSender(entity).sendMessages(messages);

/** @type {(messages: ServiceBusReceivedMessage[]) => string[]} */
const bodies = (messages) => messages.map((message) => message.body);

/** @type {(receiver: ServiceBusReceiver) => Promise<string[]>} */
const held = async (receiver) => bodies(await receiver.peekMessages(10));

/**
 * @param {ServiceBusReceiver} receiver
 * @param {number} count
 * @returns {Promise<ServiceBusReceivedMessage[]>}
 */
async function take(receiver, count = 1) {
  const messages = [];
  while (messages.length < count) {
    const more = await receiver.receiveMessages(count - messages.length, { maxWaitTimeInMs: PATIENCE_MS });
    assert.notEqual(more.length, 0, `only ${messages.length} of ${count} messages came`);
    messages.push(...more);
  }
  return messages;
}

it("a message arrives as sent", async (context) => {
  const client = connect(context);
  const applicationProperties = { count: -7 };
  const sent = { body: "hello", messageId: "m-1", subject: "größe", timeToLive: HOUR_MS, applicationProperties };
  await send(client, "plain", sent);
  const receiver = client.createReceiver("plain");
  const [message] = await take(receiver);
  for (const name of Object.keys(sent)) assert.deepEqual(message[name], sent[name], name);
  await receiver.completeMessage(message);
  assert.deepEqual(await held(receiver), []);
});

it("a batch arrives in order", async (context) => {
  const client = connect(context);
  const numbers = Array.from({ length: 300 }, (_, number) => String(number));
  await send(client, "batch", ...numbers.map((body) => ({ body })));
  const receiver = client.createReceiver("batch", { receiveMode: "receiveAndDelete" });
  assert.deepEqual(bodies(await take(receiver, numbers.length)), numbers);
  assert.deepEqual(await held(receiver), []);
});

it("a lock is renewed and given up", async (context) => {
  const client = connect(context);
  await send(client, "locks", { body: "again" });
  const receiver = client.createReceiver("locks");
  const [first] = await take(receiver);
  assert.ok((await receiver.renewMessageLock(first)) > new Date());
  await receiver.abandonMessage(first);
  const [second] = await take(receiver);
  assert.deepEqual([first.deliveryCount, second.deliveryCount], [0, 1]);
});

it("a deferred message comes by its number", async (context) => {
  const client = connect(context);
  await send(client, "deferred", { body: "later" });
  const receiver = client.createReceiver("deferred");
  const [message] = await take(receiver);
  await receiver.deferMessage(message);
  const [deferred] = await receiver.receiveDeferredMessages(message.sequenceNumber);
  assert.equal(deferred.state, "deferred");
  await receiver.completeMessage(deferred);
  assert.deepEqual(await held(receiver), []);
});

it("a scheduled message waits or is cancelled", async (context) => {
  const client = connect(context);
  const sender = client.createSender("scheduled");
  const due = new Date(Date.now() + 2000);
  const never = await sender.scheduleMessages({ body: "never" }, new Date(Date.now() + HOUR_MS));
  await sender.scheduleMessages({ body: "soon" }, due);
  await sender.cancelScheduledMessages(never);
  const receiver = client.createReceiver("scheduled");
  assert.deepEqual(bodies(await take(receiver)), ["soon"]);
  assert.ok(new Date() >= due);
  assert.deepEqual(await held(receiver), ["soon"]);
});

it("a session has one receiver, its order and its state", async (context) => {
  const client = connect(context);
  for (const body of ["a1", "b1", "a2"]) await send(client, "sessions", { body, sessionId: body[0] });
  const first = await client.acceptNextSession("sessions");
  assert.deepEqual([first.sessionId, bodies(await take(first, 2))], ["a", ["a1", "a2"]]);
  await first.setSessionState("half way");
  assert.ok((await first.renewSessionLock()) > new Date());
  await assert.rejects(client.acceptSession("sessions", "a"), { code: "SessionCannotBeLocked" });
  await first.close();
  const again = await client.acceptSession("sessions", "a");
  assert.equal(await again.getSessionState(), "half way");
  assert.deepEqual(await held(again), ["a1", "a2"]);
});

it("each subscription gets what its rules select", async (context) => {
  const client = connect(context);
  await send(client, "news", { body: "red", subject: "red" }, { body: "dear", applicationProperties: { price: 500 } });
  assert.deepEqual(bodies(await take(client.createReceiver("news", "all"), 2)), ["red", "dear"]);
  assert.deepEqual(await held(client.createReceiver("news", "red")), ["red"]);
  const [halved] = await take(client.createReceiver("news", "dear"));
  assert.deepEqual(halved.applicationProperties, { price: 250, RuleName: "halve" });
});

it("a message is forwarded through a topic", async (context) => {
  const client = connect(context);
  await send(client, "inbox", { body: "onward" });
  assert.deepEqual(bodies(await take(client.createReceiver("archive"))), ["onward"]);
});

it("too many deliveries make a dead letter", async (context) => {
  const client = connect(context);
  await send(client, "poison", { body: "poison" });
  const receiver = client.createReceiver("poison");
  for (let tries = 0; tries < 2; tries++) await receiver.abandonMessage((await take(receiver))[0]);
  const [dead] = await take(client.createReceiver("poison", { subQueueType: "deadLetter" }));
  assert.equal(dead.deadLetterReason, "MaxDeliveryCountExceeded");
});

it("a dead letter is forwarded with its reason", async (context) => {
  const client = connect(context);
  await send(client, "fragile", { body: "bad" });
  const receiver = client.createReceiver("fragile");
  const [message] = await take(receiver);
  await receiver.deadLetterMessage(message, { deadLetterReason: "why", deadLetterErrorDescription: "how" });
  const [dead] = await take(client.createReceiver("graveyard"));
  const found = [dead.deadLetterReason, dead.deadLetterErrorDescription, dead.deadLetterSource];
  assert.deepEqual(found, ["why", "how", "fragile"]);
});

it("a missing queue and a wrong key are refused", async (context) => {
  await assert.rejects(send(connect(context), "absent", { body: "x" }), { code: "MessagingEntityNotFound" });
  const stranger = connect(context, env.CONNECTION_STRING.replace("AccessKey=", "AccessKey=x"));
  await assert.rejects(send(stranger, "plain", { body: "x" }), { code: "UnauthorizedAccess" });
});

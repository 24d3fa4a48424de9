// Every queue feature, through the official JavaScript SDK. tests/namespace/sdks.rs runs this.
// It is CommonJS so that NODE_PATH can say where the SDK is installed.

const assert = require("node:assert/strict");
const { Buffer } = require("node:buffer");
const { randomBytes } = require("node:crypto");
const { env } = require("node:process");
const { describe, it } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");

const { ServiceBusClient } = require("@azure/service-bus");

const DEAD_LETTERS = { subQueueType: "deadLetter" };
const NO_RENEWAL = { maxAutoLockRenewalDurationInMs: 0 };

/** With no retries, a dropped connection fails the test. */
function connect(context, edit = (text) => text) {
  const retryOptions = { maxRetries: 0, timeoutInMs: 20_000 };
  const client = new ServiceBusClient(edit(env.CONNECTION_STRING), { retryOptions });
  context.after(() => client.close());
  return client;
}

async function send(client, queue, ...messages) {
  const sender = client.createSender(queue);
  for (const message of messages) await sender.sendMessages(message);
}

async function take(receiver, count = 1) {
  const messages = [];
  while (messages.length < count) {
    const more = await receiver.receiveMessages(count - messages.length, { maxWaitTimeInMs: 20_000 });
    assert.notEqual(more.length, 0, `only ${messages.length} of ${count} messages came`);
    messages.push(...more);
  }
  return messages;
}

const bodies = (messages) => messages.map((message) => message.body);

describe("a local namespace", { concurrency: 4 }, () => {
  it("delivers properties and bodies as sent", async (context) => {
    const client = connect(context);
    const sent = {
      body: randomBytes(300),
      messageId: "m-1",
      correlationId: "c-1",
      subject: "größe",
      replyTo: "replies",
      timeToLive: 10 * 24 * 3600 * 1000,
      applicationProperties: { text: "x".repeat(300), number: -7, fraction: 1.5, yes: true },
    };
    await send(client, "Round/Trip", sent);
    const receiver = client.createReceiver("round/trip");
    const [message] = await take(receiver);
    for (const name of Object.keys(sent)) assert.deepEqual(message[name], sent[name], name);
    assert.deepEqual([message.sequenceNumber.toNumber(), message.deliveryCount], [1, 0]);
    await receiver.completeMessage(message);
    assert.deepEqual(await receiver.peekMessages(1), []);
  });

  it("delivers a batch in order, past the session window", async (context) => {
    const client = connect(context);
    const numbers = Array.from({ length: 3000 }, (_, number) => number);
    await send(client, "batch", numbers.map((body) => ({ body })));
    const receiver = client.createReceiver("batch", { receiveMode: "receiveAndDelete" });
    assert.deepEqual(bodies(await take(receiver, numbers.length)), numbers);
  });

  it("keeps a subscriber connected across resizes", async (context) => {
    const client = connect(context);
    const seen = [];
    const errors = [];
    client.createReceiver("stream").subscribe({
      processMessage: async (message) => seen.push(message.body),
      processError: async ({ error }) => errors.push(error),
    });
    const numbers = Array.from({ length: 40 }, (_, number) => number);
    const sender = client.createSender("stream");
    for (const body of numbers) await Promise.all([sender.sendMessages({ body }), sleep(25)]);
    while (seen.length < numbers.length && errors.length === 0) await sleep(25);
    assert.deepEqual([seen, errors], [numbers, []]);
  });

  it("answers a drain, so that an empty receive leaves the link usable", async (context) => {
    const client = connect(context);
    const receiver = client.createReceiver("delete", { receiveMode: "receiveAndDelete" });
    assert.deepEqual(await receiver.receiveMessages(5, { maxWaitTimeInMs: 300 }), []);
    await send(client, "delete", { body: "kept" });
    assert.deepEqual(bodies(await receiver.peekMessages(1)), ["kept"]);
    assert.deepEqual(bodies(await take(receiver)), ["kept"]);
  });

  it("carries a large message and refuses one over the limit", async (context) => {
    const client = connect(context);
    const body = randomBytes(5 << 20);
    await send(client, "large", { body });
    assert.ok(body.equals((await take(client.createReceiver("large")))[0].body));
    await assert.rejects(send(client, "short", { body: randomBytes(5000) }), { code: "MessageSizeExceeded" });
  });

  it("refuses sends to a full queue", async (context) => {
    const client = connect(context);
    const message = { body: randomBytes(60_000) };
    await send(client, "tiny", message);
    await assert.rejects(send(client, "tiny", message), { code: "QuotaExceeded" });
  });

  it("drops a repeated id within the window", async (context) => {
    const client = connect(context);
    await send(client, "unique", ...["first", "repeat"].map((body) => ({ body, messageId: "id" })));
    await sleep(3100);
    await send(client, "unique", { body: "later", messageId: "id" });
    assert.deepEqual(bodies(await client.createReceiver("unique").peekMessages(9)), ["first", "later"]);
  });

  it("holds a scheduled message back, and cancels one", async (context) => {
    const client = connect(context);
    const sender = client.createSender("schedule");
    const due = new Date(Date.now() + 3000);
    const [cancelled] = await sender.scheduleMessages([{ body: "cancelled" }, { body: "kept" }], due);
    await sender.cancelScheduledMessages(cancelled);
    assert.deepEqual(bodies(await take(client.createReceiver("schedule"))), ["kept"]);
    assert.ok(Date.now() >= due.getTime());
  });

  it("changes properties as it abandons", async (context) => {
    const client = connect(context);
    await send(client, "abandon", { body: "a", applicationProperties: { tries: 0, kept: 1 } });
    const receiver = client.createReceiver("abandon");
    await receiver.abandonMessage((await take(receiver))[0], { tries: 1 });
    const [again] = await take(receiver);
    assert.deepEqual([again.deliveryCount, again.applicationProperties], [1, { tries: 1, kept: 1 }]);
  });

  it("renews a lock, then lets it expire", async (context) => {
    const client = connect(context);
    await send(client, "locks", { body: "slow" });
    const receiver = client.createReceiver("locks", NO_RENEWAL);
    const [message] = await take(receiver);
    const firstEnd = message.lockedUntilUtc;
    await sleep(500);
    assert.ok((await receiver.renewMessageLock(message)) > firstEnd);
    const [again] = await take(client.createReceiver("locks", NO_RENEWAL));
    assert.equal(again.deliveryCount, 1);
    await assert.rejects(receiver.completeMessage(message), { code: "MessageLockLost" });
  });

  it("dead-letters on request, after too many deliveries and on expiry", async (context) => {
    const client = connect(context);
    const queues = ["dead-letter", "poison", "expiry"];
    for (const queue of queues) await send(client, queue, { body: queue });
    const [asked, poison] = queues.map((queue) => client.createReceiver(queue));
    const why = { deadLetterReason: "why", deadLetterErrorDescription: "how", extra: 1 };
    await asked.deadLetterMessage((await take(asked))[0], why);
    for (let tries = 0; tries < 2; tries++) await poison.abandonMessage((await take(poison))[0]);

    const dead = await Promise.all(queues.map((queue) => take(client.createReceiver(queue, DEAD_LETTERS))));
    const reasons = dead.map(([message]) => message.deadLetterReason);
    assert.deepEqual(reasons, ["why", "MaxDeliveryCountExceeded", "TTLExpiredException"]);
    assert.equal(dead[0][0].applicationProperties.extra, 1);
  });

  it("gives a deferred message only by its number", async (context) => {
    const client = connect(context);
    await send(client, "defer", { body: "later" });
    const receiver = client.createReceiver("defer");
    const [message] = await take(receiver);
    await receiver.deferMessage(message);
    const [deferred] = await receiver.receiveDeferredMessages(message.sequenceNumber);
    assert.deepEqual([deferred.body, deferred.state, deferred.deliveryCount], ["later", "deferred", 1]);
    await receiver.deadLetterMessage(deferred, { deadLetterReason: "r", deadLetterErrorDescription: "d" });
    const [dead] = await client.createReceiver("defer", DEAD_LETTERS).peekMessages(1);
    assert.equal(dead.deadLetterReason, "r");
    await assert.rejects(receiver.receiveDeferredMessages(message.sequenceNumber), { code: "MessageNotFound" });
  });

  it("gives each session one receiver, its order and its state", async (context) => {
    const client = connect(context);
    const waiting = client.acceptNextSession("sessions");
    await send(client, "sessions", ...["a1", "b1", "a2"].map((body) => ({ body, sessionId: body[0] })));
    const first = await waiting;
    assert.deepEqual([first.sessionId, bodies(await take(first, 2))], ["a", ["a1", "a2"]]);
    await first.setSessionState({ step: 2 });
    await assert.rejects(client.acceptSession("sessions", "a"), { code: "SessionCannotBeLocked" });
    await first.close();
    const again = await client.acceptSession("sessions", "a");
    assert.deepEqual(await again.getSessionState(), { step: 2 });
    assert.deepEqual(bodies(await again.peekMessages(9)), ["a1", "a2"]);
  });

  it("renews a session's lock, then lets it expire", async (context) => {
    const client = connect(context);
    await send(client, "session-locks", { body: Buffer.from("slow"), sessionId: "s" });
    const receiver = await client.acceptSession("session-locks", "s", NO_RENEWAL);
    await take(receiver);
    const firstEnd = receiver.sessionLockedUntilUtc;
    await sleep(500);
    assert.ok((await receiver.renewSessionLock()) > firstEnd);
    const successor = await connect(context).acceptNextSession("session-locks", NO_RENEWAL);
    assert.equal((await take(successor))[0].deliveryCount, 1);
  });

  it("refuses a wrong key, a missing right, and what is missing or disabled", async (context) => {
    const message = { body: "x" };
    for (const edit of [(text) => text.replace("Key=", "Key=x"), (text) => text.replace("root", "listener")]) {
      await assert.rejects(send(connect(context, edit), "rights", message), { code: "UnauthorizedAccess" });
    }
    const client = connect(context);
    await assert.rejects(send(client, "absent", message), { code: "MessagingEntityNotFound" });
    await assert.rejects(send(client, "disabled", message), { code: "MessagingEntityDisabled" });
  });

  it("receives from a subscription, and lists its rules", async (context) => {
    const client = connect(context);
    await send(client, "news", { body: "cheap" }, { body: "dear", applicationProperties: { price: 500 } });
    assert.deepEqual(bodies(await take(client.createReceiver("news", "all"), 2)), ["cheap", "dear"]);
    const [halved] = await take(client.createReceiver("news", "dear"));
    assert.deepEqual(halved.applicationProperties, { price: 250, RuleName: "halve" });
    const rules = async (name) => (await client.createRuleManager("news", name).listRules().next()).value;
    const [halve, red] = [await rules("dear"), await rules("red")];
    assert.deepEqual([halve.name, halve.filter.sqlExpression], ["halve", "price > 100"]);
    assert.equal(halve.action.sqlExpression, "SET price = price / 2");
    assert.equal(red.filter.subject, "red");
  });
});

// The JavaScript SDK's administration client. administration.rs runs this against a server of its own.

const assert = require("node:assert/strict");
const { env } = require("node:process");
const { it } = require("node:test");

const { ServiceBusAdministrationClient, ServiceBusClient } = require("@azure/service-bus");

const admin = new ServiceBusAdministrationClient(env.CONNECTION_STRING);

/**
 * @template T
 * @param {AsyncIterable<T>} items
 * @returns {Promise<T[]>}
 */
async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

it("tells the namespace's units", async () => {
  const { name, messagingSku, messagingUnits } = await admin.getNamespaceProperties();
  assert.deepEqual([name, messagingSku, messagingUnits], ["orders", "Premium", 1]);
});

it("makes, changes, lists and deletes a queue", async () => {
  const key = { claimType: "SharedAccessKey", keyName: "send", accessRights: ["Send"] };
  const made = await admin.createQueue("eu/jobs", { lockDuration: "PT13S", authorizationRules: [key] });
  assert.deepEqual([made.name, made.lockDuration, made.maxDeliveryCount], ["eu/jobs", "PT13S", 10]);
  await assert.rejects(admin.createQueue("eu/jobs"), { code: "MessageEntityAlreadyExistsError" });

  const changed = await admin.updateQueue({ ...(await admin.getQueue("eu/jobs")), maxDeliveryCount: 3 });
  assert.equal(changed.maxDeliveryCount, 3);
  assert.deepEqual(changed.authorizationRules, made.authorizationRules);
  const pages = await all(admin.listQueues().byPage({ maxPageSize: 1 }));
  assert.deepEqual(pages.map((page) => page.map((queue) => queue.name)), [["eu/jobs"], ["new"]]);

  await admin.deleteQueue("eu/jobs");
  assert.equal(await admin.queueExists("eu/jobs"), false);
  await assert.rejects(admin.deleteQueue("eu/jobs"), { code: "MessageEntityNotFoundError" });
});

it("builds a topology that messages follow, with live counts", async (context) => {
  await admin.createTopic("news");
  const filter = { subject: "red", applicationProperties: { rank: 1, urgent: true, color: "a&b" } };
  await admin.createSubscription("news", "picky", { defaultRuleOptions: { name: "first", filter } });
  await admin.createSubscription("news", "passing", { forwardTo: "new" });
  const large = { sqlExpression: "size > @least", sqlParameters: { "@least": 10 } };
  await admin.createRule("news", "picky", "large", large, { sqlExpression: "SET sys.To = 'freight'" });
  const rules = await all(admin.listRules("news", "picky"));
  assert.deepEqual(rules.map((rule) => rule.name), ["first", "large"]);
  assert.deepEqual([rules[0].filter.applicationProperties, rules[1].filter], [filter.applicationProperties, large]);
  assert.equal(await admin.subscriptionExists("news", "nobody"), false);

  const client = new ServiceBusClient(env.CONNECTION_STRING, { retryOptions: { maxRetries: 0 } });
  context.after(() => client.close());
  const messages = [filter, { applicationProperties: { size: 11 } }, {}];
  await client.createSender("news").sendMessages(messages.map((message) => ({ body: "hello", ...message })));
  const counts = await all(admin.listSubscriptionsRuntimeProperties("news"));
  assert.deepEqual(counts.map((it) => [it.subscriptionName, it.activeMessageCount]), [["passing", 0], ["picky", 2]]);
  assert.equal((await admin.getQueueRuntimeProperties("new")).activeMessageCount, 3);
  assert.equal((await admin.getTopicRuntimeProperties("news")).subscriptionCount, 2);
});

it("changes rules over AMQP, and they are in force and stored at once", async (context) => {
  await admin.createTopic("sport");
  await admin.createSubscription("sport", "fans");
  const client = new ServiceBusClient(env.CONNECTION_STRING, { retryOptions: { maxRetries: 0 } });
  context.after(() => client.close());
  const manager = client.createRuleManager("sport", "fans");
  const goals = { subject: "goal", applicationProperties: { minute: 90, own: false } };
  await manager.deleteRule("$Default");
  await manager.createRule("goals", goals);
  await manager.createRule("late", { sqlExpression: "minute > 100" }, { sqlExpression: "SET late = TRUE" });
  const messages = [goals, { applicationProperties: { minute: 119 } }, {}];
  await client.createSender("sport").sendMessages(messages.map((message) => ({ body: "hello", ...message })));
  assert.equal((await admin.getSubscriptionRuntimeProperties("sport", "fans")).activeMessageCount, 2);
  assert.deepEqual((await admin.getRule("sport", "fans", "goals")).filter.applicationProperties, goals.applicationProperties);
  assert.deepEqual((await all(manager.listRules())).map((rule) => rule.name), ["goals", "late"]);

  await assert.rejects(manager.createRule("goals", goals), /already exists/);
  await assert.rejects(manager.createRule("wrong", { sqlExpression: "minute >" }), { message: /filter/ });
  await assert.rejects(manager.deleteRule("$Default"), { code: "MessagingEntityNotFound" });
});

// Drives every supported operation through one version of Svix's Node.js SDK.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

const { SDK_MAJOR, SERVER_URL, TOKEN, RECEIVER_URL, SECRET } = process.env;
const isNew = SDK_MAJOR === "2";
const { Svix, ApiException, messageInRaw } = await import(isNew ? "svix" : "svix-1");
const [put, types] = isNew ? ["upsert", "eventTypes"] : ["update", "filterTypes"];
const client = (token) => new Svix(token, { serverUrl: SERVER_URL });
const svix = client(TOKEN);
const { application: apps, endpoint: ends, eventType, message: msgs, messageAttempt: tries } = svix;
const since = new Date(Date.now() - 3_600_000);
const same = assert.deepEqual;

/** The status with the error's code, or where a 422 puts the fault. */
async function refusal(call) {
  const error = await call.then(() => assert.fail("it was not refused"), (error) => error);
  assert(error instanceof ApiException, error);
  return error.code === 422 ? error.body.detail[0].loc : [error.code, error.body.code];
}

async function until(holds) {
  for (const deadline = Date.now() + 100_000; !(await holds()); await setTimeout(50)) {
    assert(Date.now() < deadline);
  }
}

/** Walks to the end two at a time, and then back from the last page. */
async function checkPaging(fetch, expected, key = "id") {
  const pages = [await fetch({ limit: 2 })];
  while (!pages.at(-1).done) pages.push(await fetch({ limit: 2, iterator: pages.at(-1).iterator }));
  same(pages.flatMap((page) => page.data.map((item) => item[key])), expected);
  same((await fetch({ limit: 2, iterator: pages[1].prevIterator })).data, pages[0].data);
}
const ids = (...items) => items.map((item) => item.id).sort();

async function applications() {
  const shop = await apps.create({ name: "Shop", uid: "shop", metadata: { plan: "pro" } });
  same(await apps.get("shop"), shop);
  same(await apps.getOrCreate({ name: "Other", uid: "shop" }), shop);
  same(await refusal(apps.create({ name: "Other", uid: "shop" })), [409, "conflict"]);
  same(await refusal(apps.create({ name: "" })), ["body", "name"]);
  same(await refusal(client("wrong").application.get("shop")), [401, "authentication_failed"]);
  const once = await apps.create({ name: "Once" }, { idempotencyKey: "one" });
  same(await apps.create({ name: "Once" }, { idempotencyKey: "one" }), once);
  const other = await apps[put]("other", { name: "Other", uid: "other" });
  same((await apps.patch("other", { uid: null })).uid, null);
  await checkPaging((page) => apps.list(page), ids(shop, once, other));
  await checkPaging((page) => apps.list({ order: "descending", ...page }), ids(shop, once, other).reverse());
  await apps.delete(other.id);
  same(await refusal(apps.get(other.id)), [404, "not_found"]);
}

async function eventTypes() {
  const schemas = { 1: { type: "object", examples: [{ order: 0 }] } };
  const paid = await eventType.create({ name: "order.paid", description: "Paid", schemas });
  same([await eventType.get("order.paid"), paid.schemas], [paid, schemas]);
  await eventType[put]("order.lost", { description: "Lost", schemas });
  same((await eventType.patch("order.lost", { schemas: null })).schemas, null);
  const requestBody = { content: { "application/json": { schema: { type: "object" } } } };
  const spec = { openapi: "3.1.0", webhooks: { "vm.up": { post: { description: "Up", requestBody } } } };
  same((await eventType.importOpenapi({ spec })).data.modified, ["vm.up"]);
  await checkPaging((page) => eventType.list(page), ["order.lost", "order.paid", "vm.up"], "name");
  await eventType.delete("order.lost");
  assert((await eventType.get("order.lost")).archived);
}

async function endpoints() {
  const fields = { url: `${RECEIVER_URL}/eu`, uid: "eu", [types]: ["order.paid"], channels: ["eu"] };
  const eu = await ends.create("shop", fields);
  same([await ends.get("shop", "eu"), eu[types]], [eu, ["order.paid"]]);
  same((await ends.patch("shop", "eu", { [types]: null }))[types], null);
  const up = await ends[put]("shop", "up", { url: `${RECEIVER_URL}/old`, uid: "up", channels: ["x"] });
  same((await ends[put]("shop", "up", { url: `${RECEIVER_URL}/up`, uid: "up" })).channels, null);
  const down = await ends.create("shop", { url: `${RECEIVER_URL}/down`, uid: "down", [types]: ["vm.up"] });
  await checkPaging((page) => ends.list("shop", page), ids(eu, up, down).reverse());

  await ends.rotateSecret("shop", "up", { key: SECRET });
  same((await ends.getSecret("shop", "up")).key, SECRET);
  const headers = { "X-A": "1", "X-B": "2", Authorization: "s" };
  await ends[isNew ? "setHeaders" : "updateHeaders"]("shop", "up", { headers });
  await ends.patchHeaders("shop", "up", { headers: { "x-a": "3" }, deleteHeaders: ["X-B"] });
  same(await ends.getHeaders("shop", "up"), { headers: { "x-a": "3" }, sensitive: ["Authorization"] });

  const code = "function handler(webhook) { webhook.payload.seen = true; return webhook; }";
  const [scripts, change, read] = isNew ? [ends.transformation, "patch", "get"] : [ends, "patchTransformation", "transformationGet"];
  await scripts[change]("shop", "eu", { code, enabled: true });
  same((await scripts[read]("shop", "eu")).code, code);
  same((await ends.sendExample("shop", "eu", { eventType: "order.paid" })).payload, { order: 0 });
}

async function messages() {
  const paid = { eventType: "order.paid", payload: { order: 7 }, eventId: "7", channels: ["eu"] };
  const first = await msgs.create("shop", paid, { idempotencyKey: "seven" });
  same(await msgs.create("shop", paid, { idempotencyKey: "seven" }), first);
  same(await refusal(msgs.create("shop", paid)), [409, "conflict"]);
  same((await msgs.get("shop", "7", { withContent: true })).payload, { order: 7 });
  const failing = await msgs.create("shop", { eventType: "vm.up", payload: {} });
  const raw = await msgs.create("shop", messageInRaw("order.paid", "<order>8</order>", "application/xml"));
  await checkPaging((page) => msgs.list("shop", page), ids(first, failing, raw).reverse());
  same(ids(...(await msgs.list("shop", { eventTypes: ["vm.up", "none"], after: since })).data), [failing.id]);
  await attempts(first.id, failing.id);
  await msgs.expungeContent("shop", "7");
  same((await msgs.get("shop", "7", { withContent: true })).payload, { expired: true });
}

async function attempts(paid, failing) {
  const count = async (endpoint, state) => (await ends.getStats("shop", endpoint))[state];
  await until(async () => (await count("up", "success")) === 3 && (await count("down", "fail")) === 1);
  for (const list of ["listByEndpoint", "listAttemptedMessages"]) {
    const all = (await tries[list]("shop", "up")).data.map((item) => item.id);
    await checkPaging((page) => tries[list]("shop", "up", page), all);
  }
  const [failed] = (await tries.listByMsg("shop", failing, { status: 2, withContent: true })).data;
  same([failed.responseStatusCode, failed.response], [500, "broken"]);
  await tries.expungeContent("shop", failing, failed.id);
  same((await tries.get("shop", failing, failed.id)).response, "EXPUNGED");
  const states = (await tries.listAttemptedDestinations("shop", failing)).data;
  same(Object.fromEntries(states.map((end) => [end.uid, end.status])), { up: 0, down: 2 });

  await tries.resend("shop", paid, "up");
  await until(async () => (await tries.listByMsg("shop", paid, { endpointId: "up" })).data.length === 2);
  await ends.patch("shop", "down", { url: `${RECEIVER_URL}/mended`, [types]: null });
  same((await ends.recover("shop", "down", { since })).status, "finished");
  await ends.replayMissing("shop", "down", { since });
  await until(async () => (await count("down", "success")) === 3 && (await count("eu", "success")) === 1);
  await ends.delete("shop", "down");
}

async function portalAndTheRest() {
  const { token } = await svix.authentication.appPortalAccess("shop", { readOnly: true });
  await client(token).authentication.logout();
  same(await refusal(client(token).authentication.logout()), [401, "authentication_failed"]);
  await svix.health.get();
}

for (const part of [applications, eventTypes, endpoints, messages, portalAndTheRest]) await part();

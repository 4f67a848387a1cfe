// A Drizzle project that owns Outhook's schema, on PostgreSQL.
//
// npm install drizzle-orm pg
// export DATABASE_URL=postgres://... OUTHOOK_DATABASE_URL=postgres://...
// npx drizzle-kit generate --custom --name outhook    # in your own project; here the journal exists already
// outhook migrate --print-sql --grant-to outhook > drizzle/0000_outhook.sql
// node --test orders.test.mjs
import assert from "node:assert/strict";
import { after, before, beforeEach, test } from "node:test";
import { sql, TransactionRollbackError } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { migrate } from "drizzle-orm/node-postgres/migrator";

const db = drizzle({ connection: { connectionString: process.env.DATABASE_URL } });

/**
 * @param {Pick<typeof db, "execute">} tx
 * @param {string} team
 * @param {string} type
 * @param {unknown} data
 */
function publish(tx, team, type, data) {
  return tx.execute(sql`SELECT outhook.publish(${team}, ${type}, ${JSON.stringify(data)}::text)`);
}

async function published() {
  return (await db.execute(sql`SELECT event_type, data::json FROM outhook.published ORDER BY position`)).rows;
}

before(() => migrate(db, { migrationsFolder: "drizzle" }));
beforeEach(() => db.execute(sql`SELECT outhook.clear_published()`));
after(() => db.$client.end());

test("an event commits with its transaction", async () => {
  await db.transaction((tx) => publish(tx, "ext:acme", "order.paid", { order: 7 }));
  assert.deepEqual(await published(), [{ event_type: "order.paid", data: { order: 7 } }]);
});

test("a rollback takes its event with it", async () => {
  const rolledBack = db.transaction(async (tx) => {
    await publish(tx, "ext:acme", "order.paid", { order: 8 });
    tx.rollback();
  });
  await assert.rejects(rolledBack, TransactionRollbackError);
  assert.deepEqual(await published(), []);
});

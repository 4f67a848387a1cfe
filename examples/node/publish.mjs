// Stores an order and publishes its event in one transaction.
//
// npm install pg
// DATABASE_URL=postgres://... node publish.mjs
import pg from "pg";

const db = new pg.Client({ connectionString: process.env.DATABASE_URL });
await db.connect();
try {
  await db.query("CREATE TABLE IF NOT EXISTS orders (id integer PRIMARY KEY)");

  await db.query("BEGIN");
  await db.query("INSERT INTO orders VALUES ($1) ON CONFLICT DO NOTHING", [7]);
  await db.query("SELECT outhook.publish(team => $1, event_type => $2, data => $3, dedupe_key => $4)", [
    "ext:acme",
    "order.paid",
    JSON.stringify({ order: 7 }),
    "order-7",
  ]);
  await db.query("COMMIT");
} finally {
  // Closing rolls back a transaction that did not reach COMMIT.
  await db.end();
}

// Publishes with node-postgres, which leaves every parameter untyped. Argument: a database's URL.
import pg from "pg";

const db = new pg.Client({ connectionString: process.argv[2] });
await db.connect();
const publish = "SELECT outhook.publish($1, $2, $3, $4, $5, $6)";
await db.query(publish, ["ext:acme", "a", { order: 7 }, 8, new Date("2026-03-01T09:30:00Z"), { title: "T", text: "x" }]);
await db.query(publish, ["ext:other", "a", 1, null, null, null]);
await db.end();

// WEBHOOK_SECRET=… node receiver.mjs
import { createHash, createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { unescape } from "node:querystring";

/** @type {Record<string, any>} */
const FORMAT = {};

const TOLERANCE_SECONDS = 5 * 60;
const MAX_BYTES = 2 * 1024 * 1024;
const PLACEHOLDER = /\$\{(\w+)\}/;

/** @param {string} name */
function setting(name) {
  const value = process.env[`WEBHOOK_${name.toUpperCase()}`];
  if (value === undefined || (name === "secret" && !value)) throw new Error(`set WEBHOOK_${name.toUpperCase()}`);
  return value;
}

const SECRET = setting("secret");
const KEY = FORMAT.key === "text" ? Buffer.from(SECRET) : Buffer.from(SECRET.replace(/^whsec_/, ""), FORMAT.key);
const SETTINGS = Object.fromEntries(FORMAT.settings.map((/** @type {string} */ name) => [name, setting(name)]));

/** @param {Buffer} body */
function valuesInBody(body) {
  /** @type {Record<string, string>} */
  const values = {};
  try {
    const json = JSON.parse(body.toString());
    for (const [name, ...path] of FORMAT.body) {
      let value = json;
      for (const step of path) value = value?.[step];
      if (value !== undefined) values[name] = `${value ?? ""}`;
    }
  } catch {
    // A script may have replaced the body. The signature decides.
  }
  return values;
}

/**
 * Returns an ID for the event if the request is genuine, else null.
 * @param {(name: string) => string} header
 * @param {Buffer} body The raw bytes, before any JSON parser has touched them.
 */
function verify(header, body) {
  const inBody = valuesInBody(body);
  const values = { ...SETTINGS, ...inBody };
  for (const { name, pattern, holds } of FORMAT.headers) {
    const found = new RegExp(`^${pattern}$`, "s").exec(header(name));
    for (const [index, text] of found?.slice(1).entries() ?? []) values[holds[index]] = text;
  }
  for (const [name, perSecond] of FORMAT.times) {
    if (!(Math.abs(Date.now() / 1000 - values[name] / perSecond) <= TOLERANCE_SECONDS)) return null;
  }
  const hmac = createHmac(FORMAT.algorithm, KEY);
  for (const [index, part] of FORMAT.signed.split(PLACEHOLDER).entries()) {
    hmac.update(index % 2 === 0 ? part : part === "body" ? body : (values[part] ?? ""));
  }
  // While a secret is being rotated there may be several signatures. One match is enough.
  const [expected, given] = [Buffer.from(hmac.digest(FORMAT.encoding)), Buffer.from(values.signatures ?? "")];
  for (let end = expected.length; end <= given.length; end++) {
    if (timingSafeEqual(given.subarray(end - expected.length, end), expected)) {
      return inBody[FORMAT.id] || values[FORMAT.id] || randomUUID();
    }
  }
  return null;
}

/** @param {import("node:http").IncomingMessage} request */
async function receive(request) {
  if (!(Number(request.headers["content-length"]) <= MAX_BYTES)) return 413;
  const body = Buffer.concat(await request.toArray());
  const raw = (/** @type {string} */ name) => `${request.headers[name] ?? ""}`;
  // What a header cannot carry comes percent-encoded.
  const id = verify(raw, body) ?? verify((name) => unescape(raw(name)), body);
  if (!id) return 401;
  // Stored under its ID, an event that arrives twice is kept once.
  await writeFile(`inbox/${createHash("sha256").update(id).digest("hex")}.json`, body);
  return 204;
}

await mkdir("inbox", { recursive: true });
const server = createServer(async (request, response) => {
  response.writeHead(await receive(request).catch(() => 500)).end();
});
server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Listening on 127.0.0.1:${port}`);
});

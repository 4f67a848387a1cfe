// WEBHOOK_SECRET=… TEAM_ID=… node receiver.mjs
import { mkdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { verifyNn, verifyStandard } from "./verify.mjs";

const { WEBHOOK_SECRET, WEBHOOK_FORMAT, TEAM_ID, PORT = "8080" } = process.env;
const IS_NN = WEBHOOK_FORMAT === "nn";
const WANTED_TYPE = "billing.spend.threshold_reached";
const MAX_BYTES = 2 * 1024 * 1024;

/**
 * @param {string} secret
 * @param {import("node:http").IncomingMessage} request
 */
async function receive(secret, request) {
  if (!(Number(request.headers["content-length"]) <= MAX_BYTES)) return 413;
  const body = Buffer.concat(await request.toArray());
  const headers = new Headers(Object.entries(request.headers).map(([k, v]) => [k, `${v}`]));
  const id = (IS_NN ? verifyNn : verifyStandard)(secret, headers, body);
  if (!id || !/^\w+$/.test(id)) return 401;

  const event = JSON.parse(body.toString());
  if (!IS_NN && event.team_id !== TEAM_ID) return 403;
  // Other types get a 2xx too, or they would be sent again.
  if ((IS_NN ? event.event : event.type) === WANTED_TYPE) {
    // Stored under its ID, an event that arrives twice is kept once.
    await writeFile(`inbox/${id}.json`, body);
  }
  return 204;
}

if (!WEBHOOK_SECRET) throw new Error("set WEBHOOK_SECRET");
await mkdir("inbox", { recursive: true });
const server = createServer(async (request, response) => {
  response.writeHead(await receive(WEBHOOK_SECRET, request).catch(() => 500)).end();
});
server.listen(Number(PORT), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Listening on 127.0.0.1:${port}`);
});

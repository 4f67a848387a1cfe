// WEBHOOK_SECRET=… node receiver.mjs
import { mkdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { verifyNn, verifyStandard } from "./verify.mjs";

const { WEBHOOK_SECRET, TEAM_ID, PORT = "8080" } = process.env;
const MAX_BYTES = 2 * 1024 * 1024;

/**
 * @param {string} secret
 * @param {import("node:http").IncomingMessage} request
 */
async function receive(secret, request) {
  if (!(Number(request.headers["content-length"]) <= MAX_BYTES)) return 413;
  const body = Buffer.concat(await request.toArray());
  const headers = new Headers();
  for (const [name, value] of Object.entries(request.headers)) headers.set(name, `${value}`);
  const isNn = !headers.has("webhook-signature");
  const id = (isNn ? verifyNn : verifyStandard)(secret, headers, body);
  if (!id || !/^\w+$/.test(id)) return 401;

  // Only format standard names the team.
  const namesTeam = !isNn && !headers.has("svix-id");
  if (TEAM_ID && namesTeam && JSON.parse(body.toString()).team_id !== TEAM_ID) return 403;
  // Stored under its ID, an event that arrives twice is kept once.
  await writeFile(`inbox/${id}.json`, body);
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

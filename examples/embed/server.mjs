// A platform's page with the console in a frame.
//   OUTHOOK_URL=https://hooks.example.com OUTHOOK_TOKEN=… node server.mjs
// The token is a key of scope `console`, and Outhook's OUTHOOK_FRAME_ANCESTORS lists this page's origin.
import { createServer } from "node:http";

const { OUTHOOK_URL, OUTHOOK_TOKEN, HOST = "127.0.0.1", PORT = "3000" } = process.env;

/** A link works once, so each view of the page makes one. @param {string} team @param {string} email */
async function consoleLink(team, email) {
  const reply = await fetch(`${OUTHOOK_URL}/v1/teams/ext:${encodeURIComponent(team)}/console-links`, {
    method: "POST",
    headers: { authorization: `Bearer ${OUTHOOK_TOKEN}` },
    body: JSON.stringify({ email, role: "owner", embed: true }),
  });
  if (!reply.ok) throw new Error(await reply.text());
  return /** @type {{url: string}} */ (await reply.json()).url;
}

/** @param {string} link */
const page = (link) => `<!doctype html>
<html lang="en">
<title>Settings</title>
<h1>Settings</h1>
<iframe src="${link}" title="Webhooks" allow="clipboard-write" style="width: 100%; height: 85vh; border: 0"></iframe>
`;

const server = createServer(async (_request, response) => {
  try {
    // A real page takes the team and the email from its own session.
    const link = await consoleLink("acme", "owner@example.com");
    response.writeHead(200, { "content-type": "text/html", "cache-control": "no-store" }).end(page(link));
  } catch (error) {
    console.error(error);
    response.writeHead(502).end("Webhook settings are unavailable.");
  }
});
server.listen(Number(PORT), HOST, () => console.log(`Listening on http://${HOST}:${PORT}`));

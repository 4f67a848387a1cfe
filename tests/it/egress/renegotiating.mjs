// A receiver that asks for the client's certificate once it has seen the path, as IIS does. Arguments: certificate, key.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import process from "node:process";

const [cert, key] = process.argv.slice(2).map((path) => readFileSync(path));
const server = createServer({ cert, key, maxVersion: "TLSv1.2" }, (request, response) => {
  if (request.url === "/late") request.socket.renegotiate({ requestCert: true }, () => response.end());
  if (request.url === "/closes") request.socket.destroy();
});
server.listen(0, "127.0.0.1", () => process.stdout.write(`Listening on port ${server.address().port}\n`));

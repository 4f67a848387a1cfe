import { createHmac, timingSafeEqual } from "node:crypto";

const TOLERANCE_SECONDS = 5 * 60;
const PREFIX = "NN";

/**
 * Returns the delivery's ID if the request is genuine, else null.
 * `body` is the raw bytes, before any JSON parser has touched them.
 * @typedef {(secret: string, headers: Headers, body: Buffer) => string | null} Verifier
 */

/** @type {Verifier} */
export function verifyStandard(secret, headers, body) {
  const id = headers.get("webhook-id");
  const timestamp = headers.get("webhook-timestamp");
  if (!id || !isFresh(timestamp)) return null;

  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  const hmac = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body);
  const expected = `v1,${hmac.digest("base64")}`;
  // While a secret is being rotated there are several signatures. One match is enough.
  const signatures = (headers.get("webhook-signature") ?? "").split(" ");
  return signatures.some((signature) => isSame(signature, expected)) ? id : null;
}

/** @type {Verifier} */
export function verifyNn(secret, headers, body) {
  const id = headers.get(`${PREFIX}-Delivery-Id`);
  const timestamp = headers.get(`${PREFIX}-Timestamp`);
  if (!id || !isFresh(timestamp)) return null;

  // The key is the secret as it is written, whsec_ included.
  const hmac = createHmac("sha256", secret).update(`${timestamp}.`).update(body);
  const expected = `sha256=${hmac.digest("hex")}`;
  return isSame(headers.get(`${PREFIX}-Signature`) ?? "", expected) ? id : null;
}

/** @param {string | null} timestamp */
function isFresh(timestamp) {
  return Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS;
}

/**
 * @param {string} given
 * @param {string} expected
 */
function isSame(given, expected) {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

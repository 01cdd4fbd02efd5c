// Verifies the webhooks that listeners and schedules send, which are signed as Standard Webhooks.

const SKEW_SECONDS = 300;

/** The request is not a recent webhook signed by Mailward. Respond with status 401. */
export class InvalidWebhook extends Error {
  name = "InvalidWebhook";
}

const utf8 = (text) => new TextEncoder().encode(text);
const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

function importKey(secret) {
  const encoded = String(secret ?? "").trim().replace(/^whsec_/, "").replace(/=+$/, "");
  // An unset variable must not become a key that anyone could sign with.
  if (!/^[A-Za-z0-9+/]{22,}$/.test(encoded) || encoded.length % 4 === 1) {
    throw new TypeError("The secret must be whsec_ and then 16 or more bytes in base64.");
  }
  return crypto.subtle.importKey("raw", fromBase64(encoded), { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
}

function bytesOf(body) {
  if (typeof body === "string") return utf8(body);
  if (body instanceof Uint8Array || body instanceof ArrayBuffer) return new Uint8Array(body);
  throw new TypeError("Give the body as it was received, a string or bytes, and not parsed JSON.");
}

async function anyMatches(key, signatures, prefix, content) {
  const signed = new Uint8Array(prefix.length + content.length);
  signed.set(prefix);
  signed.set(content, prefix.length);
  for (const signature of signatures.split(/\s+/)) {
    const encoded = /^v1,([A-Za-z0-9+/]{43}=)$/.exec(signature)?.[1];
    // WebCrypto compares in constant time.
    if (encoded && (await crypto.subtle.verify("HMAC", key, fromBase64(encoded), signed))) return true;
  }
  return false;
}

/** Checks a webhook's signature and timestamp, and returns its event. Pass `body` exactly as received. */
export async function verifyWebhook(secret, headers, body) {
  const content = bytesOf(body);
  const key = await importKey(secret);
  const pairs = typeof headers.entries === "function" ? [...headers.entries()] : Object.entries(headers);
  const given = new Map(pairs.map(([name, value]) => [name.toLowerCase(), [value].flat().join(" ")]));
  const [id, timestamp, signatures] = ["id", "timestamp", "signature"].map((part) => given.get(`webhook-${part}`));
  if (!id || !signatures || !/^[0-9]{1,12}$/.test(timestamp)) {
    throw new InvalidWebhook("webhook-id, webhook-timestamp or webhook-signature is missing or malformed.");
  }
  if (Math.abs(Date.now() / 1000 - Number(timestamp)) > SKEW_SECONDS) {
    throw new InvalidWebhook("The timestamp is more than 5 minutes from this machine's clock.");
  }
  if (!(await anyMatches(key, signatures, utf8(`${id}.${timestamp}.`), content))) {
    throw new InvalidWebhook("No signature matches.");
  }
  let event;
  try {
    event = JSON.parse(new TextDecoder().decode(content));
  } catch {
    event = null;
  }
  if (!event || typeof event !== "object" || Array.isArray(event)) {
    throw new InvalidWebhook("The body is not a JSON object.");
  }
  return event;
}

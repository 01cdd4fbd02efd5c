// Generates an idempotency key for a send that has none, so that it can be retried safely.
// The server treats identical calls without a key as one send for five minutes. A key turns that off, so this
// module does the same by giving identical calls the same key for five minutes.

const WINDOW_MS = 300_000;
const MAX_KEYS = 1000;

/** Returns whether the server would treat this value of an optional argument as not given. */
export function absent(value) {
  if (typeof value === "string") return !value.trim();
  return value == null || (Array.isArray(value) && !value.length);
}

/** A JSON replacer that sorts every object's keys and drops its absent values, also in an attachment. */
function normalised(_, value) {
  if (!value || typeof value !== "object" || Array.isArray(value)) return value;
  const given = Object.entries(value).filter(([, inner]) => !absent(inner));
  return Object.fromEntries(given.sort(([a], [b]) => (a < b ? -1 : 1)));
}

async function digestOf(tool, args) {
  const text = JSON.stringify([tool, args], normalised);
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return String.fromCharCode(...new Uint8Array(hash));
}

export class GeneratedKeys {
  #entries = new Map();

  /** Returns the id of the mail that an identical recent send made, if there is one. */
  async earlierMail(tool, args) {
    const entry = this.#entries.get(await digestOf(tool, args));
    return entry && performance.now() - entry.since < WINDOW_MS ? entry.messageId : undefined;
  }

  /** Returns the key of an identical recent send, or a new one. */
  async keyFor(tool, args) {
    const digest = await digestOf(tool, args);
    // No await from here on, so that parallel calls agree on one key.
    let entry = this.#entries.get(digest);
    if (!entry || performance.now() - entry.since >= WINDOW_MS) {
      entry = { key: crypto.randomUUID(), since: performance.now() };
    }
    this.#entries.delete(digest);
    this.#entries.set(digest, entry);
    if (this.#entries.size > MAX_KEYS) this.#entries.delete(this.#entries.keys().next().value);
    return entry.key;
  }

  /**
   * Updates the keys from a call's result. The five minutes restart when the mail is accepted. A key is
   * forgotten once its mail is seen to be cancelled or failed, so that the same mail can be sent again.
   */
  observe(key, { message_id: messageId, status }) {
    if (!messageId) return;
    for (const [digest, entry] of this.#entries) {
      if (entry.key === key && !entry.messageId) Object.assign(entry, { messageId, since: performance.now() });
      if (entry.messageId === messageId && ["cancelled", "failed"].includes(status)) this.#entries.delete(digest);
    }
  }
}

// Keys for sends that came without one.
// A key turns off the server's own window for identical calls, so the same window is kept here.

const WINDOW_MS = 300_000;
const MAX_KEYS = 1000;

/** As the server reads an optional argument. */
export function absent(value) {
  if (typeof value === "string") return !value.trim();
  return value == null || (Array.isArray(value) && !value.length);
}

function sorted(_, value) {
  if (!value || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export class GeneratedKeys {
  #entries = new Map();

  async keyFor(args) {
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => !absent(value)));
    const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(given, sorted)));
    const digest = String.fromCharCode(...new Uint8Array(hash));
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

  /** The window starts when the mail is accepted, and ends if it is seen to be cancelled or failed. */
  observe(key, { message_id: messageId, status }) {
    if (!messageId) return;
    for (const [digest, entry] of this.#entries) {
      if (entry.key === key && !entry.messageId) Object.assign(entry, { messageId, since: performance.now() });
      if (entry.messageId === messageId && ["cancelled", "failed"].includes(status)) this.#entries.delete(digest);
    }
  }
}

import { DEFAULT_WAIT_SECONDS, runClaimLoop } from "./claims.js";
import { GeneratedKeys, absent } from "./idempotency.js";
import { Transport, parsed } from "./transport.js";

// Tools that take an idempotency key. The client makes sure that they have one, so they are safe to retry.
const SENDING = new Set(["send_email", "reply_email", "forward_email"]);
// Other tools that are safe to retry, because a second call has no further effect.
const REPEATABLE = new Set([
  "check_email_status", "confirm_action", "commit_action", "read_email", "read_attachment", "list_threads",
  "read_thread",
]);
// The longest that the server lets a call wait for mail.
const MAX_WAIT_SECONDS = 55;
// A safe URL path segment. Tool names and ids come from models, and must not be able to change the route.
const SEGMENT = /^[A-Za-z0-9_-]{1,200}$/;
// `await` and JSON.stringify look for these properties on any object, so they must not become tool calls.
const NOT_TOOLS = new Set(["then", "catch", "finally", "toJSON"]);

function notFound(what, hint) {
  return { error: `There is no such ${what}.`, code: "not_found", details: { hint } };
}

/** Returns whether a call can be retried although its first attempt may have been carried out. */
function isRepeatable(name, args) {
  // A retry of these two would skip the mail that the first attempt marked as read.
  if (name === "check_email") return !args.mark_read;
  if (name === "wait_for_email") return args.mark_read === false;
  // A retry could close the thread, or mark it as read, over mail that arrived in between.
  if (name === "update_thread") return absent(args.status) && args.unread == null;
  return SENDING.has(name) || REPEATABLE.has(name);
}

/** A client for one server. A refused call returns the refusal. One with no answer throws `Unreachable`. */
export class Mailward {
  #transport;
  #options;
  #keys = new GeneratedKeys();

  constructor(url, key, options) {
    this.#transport = new Transport(url, key, options);
    this.#options = { ...options };
    this.url = this.#transport.url;
    // Every property is the tool of that name, so a newer server's tools need no newer client.
    this.tools = new Proxy({}, {
      get: (target, name) =>
        typeof name === "symbol" || name in target || NOT_TOOLS.has(name)
          ? target[name]
          : (args) => this.call(name, args),
    });
  }

  async call(name, args) {
    if (!SEGMENT.test(name)) return notFound("tool", "Use a name from the list of tools.");
    const body = { ...args };
    if (SENDING.has(name) && absent(body.idempotency_key)) {
      body.idempotency_key = await this.#generatedKey(name, body);
    }
    const repeatable = isRepeatable(name, body);
    const waitSeconds = name === "wait_for_email" ? MAX_WAIT_SECONDS : 0;
    const result = parsed(await this.#transport.request(`tools/${name}`, { body, repeatable, waitSeconds }));
    this.#keys.observe(body.idempotency_key, result);
    return result;
  }

  async #generatedKey(name, args) {
    const messageId = await this.#keys.earlierMail(name, args);
    // The server cancels an outdated reply by itself. If this call shows that the earlier mail was cancelled
    // or has failed, its key is forgotten, so that the new mail is not taken for a repeat.
    if (messageId) await this.call("check_email_status", { message_id: messageId });
    return this.#keys.keyFor(name, args);
  }

  async listTools(style) {
    const query = style ? `?${new URLSearchParams({ style })}` : "";
    return parsed(await this.#transport.request(`tools${query}`, { repeatable: true }));
  }

  async issueToken(args) {
    return parsed(await this.#transport.request("tokens", { body: { ...args }, repeatable: false }));
  }

  async forget(key) {
    // A late repeat could wipe out reads that the key has made since.
    return parsed(await this.#transport.request("forget", { body: { key }, repeatable: false }));
  }

  async claim(args) {
    const body = { ...args };
    const waitSeconds = body.wait_seconds ? MAX_WAIT_SECONDS : 0;
    return parsed(await this.#transport.request("claims", { body, repeatable: false, waitSeconds }));
  }

  async handleClaims(handler, { signal, onError = (error) => console.error(error), ...args } = {}) {
    args.wait_seconds ??= DEFAULT_WAIT_SECONDS;
    const handle = (token, claim) => handler(new Mailward(this.url, token, this.#options), claim);
    await runClaimLoop(() => this.claim(args), handle, { signal, onError });
  }

  async downloadAttachment(id) {
    if (!SEGMENT.test(id)) return notFound("attachment", "Use an id from a message's attachments.");
    const answer = await this.#transport.request(`attachments/${id}`, { repeatable: true });
    return answer.status === 200 ? answer.body : parsed(answer);
  }
}

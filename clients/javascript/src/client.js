import { GeneratedKeys, absent } from "./idempotency.js";
import { Transport, parsed } from "./transport.js";

// Tools that are safe to retry, because a second call has no further effect. Any other is assumed not to
// be.
const REPEATABLE = new Set([
  "send_email", "check_email_status", "confirm_action", "commit_action", "read_email", "read_attachment",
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

/** A client for one server. A refused call returns the refusal. One with no answer throws `Unreachable`. */
export class Mailward {
  #transport;
  #keys = new GeneratedKeys();

  constructor(url, key, options) {
    this.#transport = new Transport(url, key, options);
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
    if (name === "send_email" && absent(body.idempotency_key)) {
      body.idempotency_key = await this.#keys.keyFor(body);
    }
    const repeatable = REPEATABLE.has(name) || (name === "check_email" && !body.mark_read);
    const waitSeconds = name === "wait_for_email" ? MAX_WAIT_SECONDS : 0;
    const result = parsed(await this.#transport.request(`tools/${name}`, { body, repeatable, waitSeconds }));
    this.#keys.observe(body.idempotency_key, result);
    return result;
  }

  async listTools(style) {
    const query = style ? `?${new URLSearchParams({ style })}` : "";
    return parsed(await this.#transport.request(`tools${query}`, { repeatable: true }));
  }

  async issueToken(args) {
    return parsed(await this.#transport.request("tokens", { body: { ...args }, repeatable: false }));
  }

  async downloadAttachment(id) {
    if (!SEGMENT.test(id)) return notFound("attachment", "Use an id from a message's attachments.");
    const answer = await this.#transport.request(`attachments/${id}`, { repeatable: true });
    return answer.status === 200 ? answer.body : parsed(answer);
  }
}

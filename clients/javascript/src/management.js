// The client for the management API, with which a program does what an admin does.

import { Transport, parsed } from "./transport.js";

/** The server did not carry out a management call. `refusal` has its `error`, `code` and `details`. */
export class ManagementRefused extends Error {
  name = "ManagementRefused";

  constructor(refusal) {
    super(refusal.error);
    this.refusal = refusal;
    this.code = refusal.code;
  }
}

/** Quotes a name, which may come from a customer, and refuses one that would change the route. */
function segment(name) {
  // The server decodes a quoted slash before it looks for the route.
  if (typeof name !== "string" || ["", ".", ".."].includes(name.trim()) || name.includes("/")) {
    throw new TypeError("A name cannot be empty, be only dots, or hold a slash.");
  }
  return encodeURIComponent(name);
}

function pathOf(collection, name) {
  // An address may hold a slash, and no route continues after one.
  if (collection === "suppressions" && name.includes("@")) return `suppressions/${encodeURIComponent(name)}`;
  return `${segment(collection)}/${segment(name)}`;
}

function jsonObject(bytes) {
  try {
    const value = JSON.parse(new TextDecoder().decode(bytes));
    return value?.constructor === Object ? value : null;
  } catch {
    return null;
  }
}

/** A client for one server. A refused call throws `ManagementRefused`, and one with no answer `Unreachable`. */
export class Management {
  #transport;

  constructor(url, key, options) {
    this.#transport = new Transport(url, key, options);
    this.url = this.#transport.url;
  }

  async #request(method, path, { body, repeatable }) {
    const answer = await this.#transport.request(`manage/${path}`, { method, body, repeatable });
    if (answer.status === 204) return undefined;
    const value = answer.status >= 200 && answer.status < 300 && jsonObject(answer.body);
    if (value) return value;
    throw new ManagementRefused(parsed(answer));
  }

  #page(path, filters = {}) {
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(filters)) {
      if (value != null) query.set(name, value instanceof Date ? value.toISOString() : value);
    }
    return this.#request("GET", `${path}?${query}`, { repeatable: true });
  }

  async *#items(path, filters = {}) {
    let { cursor } = filters;
    do {
      const page = await this.#page(path, { ...filters, cursor });
      yield* page.items;
      cursor = page.next_cursor;
    } while (cursor);
  }

  async page(collection, filters) {
    return this.#page(segment(collection), filters);
  }

  list(collection, filters) {
    return this.#items(segment(collection), filters);
  }

  async get(collection, name) {
    return this.#request("GET", pathOf(collection, name), { repeatable: true });
  }

  async put(collection, name, fields) {
    return this.#request("PUT", pathOf(collection, name), { body: { ...fields }, repeatable: true });
  }

  async delete(collection, name) {
    await this.#request("DELETE", pathOf(collection, name), { repeatable: false });
  }

  listKeys(agent) {
    return this.#items(`agents/${segment(agent)}/keys`);
  }

  async createKey(agent, name, settings) {
    const body = { ...settings, name };
    return this.#request("POST", `agents/${segment(agent)}/keys`, { body, repeatable: false });
  }

  async revokeKey(agent, name) {
    await this.#request("DELETE", `agents/${segment(agent)}/keys/${segment(name)}`, { repeatable: true });
  }

  async testInbox(name) {
    return this.#request("POST", `inboxes/${segment(name)}/test`, { body: {}, repeatable: true });
  }

  async pollInbox(name) {
    await this.#request("POST", `inboxes/${segment(name)}/poll`, { body: {}, repeatable: true });
  }

  async connectInbox(name, options) {
    const body = { ...options };
    return this.#request("POST", `inboxes/${segment(name)}/connect`, { body, repeatable: false });
  }

  async approve(messageId, options) {
    const body = { ...options, decision: "approve" };
    return this.#request("POST", pathOf("approvals", messageId), { body, repeatable: false });
  }

  async reject(messageId) {
    const body = { decision: "reject" };
    return this.#request("POST", pathOf("approvals", messageId), { body, repeatable: false });
  }

  async erase(address) {
    await this.#request("POST", "erasures", { body: { address }, repeatable: true });
  }
}

// Makes the HTTP requests to one server, and retries them where that is safe.

// Only these error codes prove that nothing was sent. Any other error may have happened after sending.
const NEVER_CONNECTED = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);

/** No answer came from Mailward. If `maybeDone` is true, the call may still have been carried out. */
export class Unreachable extends Error {
  name = "Unreachable";

  constructor(message, maybeDone = true) {
    super(message);
    this.maybeDone = maybeDone;
  }
}

/** Returns the result or refusal. Throws `Unreachable` for anything else, such as a proxy's error page. */
export function parsed({ status, body }) {
  let value;
  try {
    value = JSON.parse(new TextDecoder().decode(body));
  } catch {
    value = null;
  }
  if (status === 200 && (value?.ok || value?.tools)) return value;
  if (status >= 400 && value?.error && value.code && value.details) return value;
  const advice = status >= 300 && status < 400 ? " Redirects are not followed: give the final URL." : "";
  throw new Unreachable(`The answer (HTTP ${status}) is not Mailward's.${advice}`);
}

export class Transport {
  #key;
  #timeout;
  #retries;

  constructor(url, key, { timeout = 60, retries = 3 } = {}) {
    const parts = URL.canParse(url) ? new URL(url) : null;
    if (!["http:", "https:"].includes(parts?.protocol) || parts.username || parts.password) {
      throw new TypeError("The URL must be http(s)://host[:port][/path], without a user or password.");
    }
    // Checked here because fetch would quote a bad header, key and all, in its error.
    if (typeof key !== "string" || !/^[ -~]+$/.test(key.trim())) {
      throw new TypeError("The key must be one line of printable ASCII.");
    }
    this.url = parts.origin + parts.pathname.replace(/\/+$/, "");
    this.#key = key.trim();
    this.#timeout = timeout;
    this.#retries = retries;
  }

  /**
   * Sends a request, which by default is a GET, or a POST if there is a body.
   * Unless `repeatable`, it is retried only if it never connected.
   * `waitSeconds` is how long the server may hold its answer back, and is added to the timeout.
   */
  async request(path, { body, repeatable, waitSeconds = 0, method = body === undefined ? "GET" : "POST" }) {
    const data = JSON.stringify(body);
    let maybeDone = false;
    for (let attempt = 0; ; attempt++) {
      const last = attempt >= this.#retries;
      try {
        const answer = await this.#once(method, path, data, waitSeconds);
        // Mailward answers 408 when an upload stalls.
        const temporary = answer.status === 408 || answer.status >= 500;
        if (!temporary || last || !repeatable) return answer;
        maybeDone = true;
      } catch (error) {
        maybeDone = error.maybeDone ||= maybeDone;
        if (last || (maybeDone && !repeatable)) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, Math.min(500 * 2 ** attempt, 8000)));
    }
  }

  async #once(method, path, data, waitSeconds) {
    try {
      const response = await fetch(`${this.url}/api/v1/${path}`, {
        method,
        headers: { Authorization: `Bearer ${this.#key}`, "Content-Type": "application/json" },
        body: data,
        redirect: "manual",
        signal: AbortSignal.timeout(Math.ceil((this.#timeout + waitSeconds) * 1000)),
      });
      return { status: response.status, body: new Uint8Array(await response.arrayBuffer()) };
    } catch (error) {
      // Give only the error's code, because its cause can quote whatever the other side sent.
      const code = error.cause?.code ?? error.name;
      throw new Unreachable(`No whole answer came from ${this.url}: ${code}`, !NEVER_CONNECTED.has(code));
    }
  }
}

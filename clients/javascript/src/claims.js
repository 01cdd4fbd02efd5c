// The claim loop, which asks Mailward for open threads and passes each one to a handler.

import { Unreachable } from "./transport.js";

// A loop that is told to stop first lets its waiting call end, so this is also how long stopping can take.
export const DEFAULT_WAIT_SECONDS = 10;
const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 60_000;
// Refusals that pass by themselves. Any other needs a person, for example to replace a revoked key.
const TEMPORARY = new Set(["rate_limited", "unavailable", "internal_error"]);

/** The server refused a claim. */
export class ClaimRefused extends Error {
  name = "ClaimRefused";

  constructor(refusal) {
    super(`${refusal.code}: ${refusal.error}`);
    this.refusal = refusal;
  }
}

/** Resolves after `ms`, or as soon as the signal is aborted. */
function pause(ms, signal) {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = setTimeout(end, ms);
    signal?.addEventListener("abort", end);
    function end() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    }
  });
}

/**
 * Calls `handle(runToken, claim)` for each claim, until the signal is aborted.
 *
 * It also backs off when the handler fails. A mail is claimed only three times, so a worker whose model is
 * down must not race through the inbox and use up the claims of every mail.
 */
export async function runClaimLoop(claim, handle, { signal, onError }) {
  let backoff = SHORTEST_PAUSE_MS;

  function afterFailure(error, claimed) {
    onError(error, claimed);
    const ms = backoff;
    backoff = Math.min(ms * 2, LONGEST_PAUSE_MS);
    return ms;
  }

  /** Makes one claim and handles it. Returns how many milliseconds to pause before the next. */
  async function step() {
    const began = performance.now();
    let result;
    try {
      result = await claim();
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      return afterFailure(error);
    }
    if (!result.ok) {
      if (!TEMPORARY.has(result.code)) throw new ClaimRefused(result);
      return Math.max(afterFailure(new ClaimRefused(result)), (result.details.retry_after ?? 0) * 1000);
    }
    try {
      if (result.claim) await handle(result.run_token, result.claim);
    } catch (error) {
      return afterFailure(error, result.claim);
    }
    backoff = SHORTEST_PAUSE_MS;
    // With `wait_seconds: 0` the server answers at once, and the loop must not spin.
    return result.claim ? 0 : Math.max(0, SHORTEST_PAUSE_MS - (performance.now() - began));
  }

  while (!signal?.aborted) await pause(await step(), signal);
}

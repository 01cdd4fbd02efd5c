// Runs the JavaScript client for drivers.py: one JSON command a line in, one answer a line out.

import { createInterface } from "node:readline";
import { inspect } from "node:util";

import { Mailward, Management, verifyWebhook } from "../../clients/javascript/src/index.js";

const clients = [];
const pauses = [];
const { setTimeout } = globalThis;
const show = (value) => inspect(value, { depth: null, showHidden: true });

const commands = {
  connect: (...args) => clients.push(new Mailward(...args)) - 1,
  manage: (...args) => clients.push(new Management(...args)) - 1,
  async run(number, [name, tool], args) {
    // Awaiting `tools` would hang, or call a tool named `then`, if it looked like a promise.
    const result = tool ? (await clients[number][name])[tool](...args) : clients[number][name](...args);
    if (!result[Symbol.asyncIterator]) return result;
    const items = [];
    for await (const item of result) items.push(item);
    return items;
  },
  /** The twin of `Sync.work` in drivers.py. */
  async work(url, key, calls, options) {
    const stop = new AbortController();
    const handled = [];
    await new Mailward(url, key, { retries: 0 }).handleClaims(async (run, claim) => {
      const call = calls[handled.length];
      if (handled.push(claim) === calls.length) stop.abort();
      if (!call) throw new Error("The handler failed.");
      await run.call(call[0], { id: claim.message_id, ...call[1] });
    }, { ...options, signal: stop.signal, onError() {} });
    return handled;
  },
  /** Notes and skips the claim loop's pauses, whose timers call a function named `end`. Stops its clock. */
  hurry() {
    performance.now = () => 0;
    globalThis.setTimeout = (callback, ms, ...args) => {
      if (callback.name !== "end") return setTimeout(callback, ms, ...args);
      pauses.push(ms / 1000);
      return setTimeout(callback, 0);
    };
  },
  pauses: () => pauses,
  shown(url, key) {
    const client = new Mailward(url, key);
    return `${show(client)} ${JSON.stringify(client)} ${client.tools}`;
  },
  verify: (secret, headers, body) => verifyWebhook(secret, headers, Buffer.from(body)),
  letPass(seconds) {
    const now = performance.now.bind(performance);
    performance.now = () => now() + seconds * 1000;
  },
  /** Undoes `hurry` and `letPass`, because the next test uses the same process. */
  reset() {
    globalThis.setTimeout = setTimeout;
    delete performance.now;
    pauses.length = 0;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...args] = JSON.parse(line);
  try {
    const value = await commands[command](...args);
    console.log(JSON.stringify(value instanceof Uint8Array ? { bytes: [...value] } : { value }));
  } catch (error) {
    const { maybeDone, refusal } = error;
    console.log(JSON.stringify({ threw: error.name, shown: show(error), maybeDone, refusal }));
  }
}

// Loads what the release wrote. make-fixture.js made the file.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { type ConnectOptions, connect } from "../../src/index.js";
import { startRedis } from "../support/redis.js";
import { NAMESPACES } from "./contents.js";

export type Namespace = keyof typeof NAMESPACES;
export const fixture = JSON.parse(String(gunzipSync(readFileSync(new URL("format-2.json.gz", import.meta.url)))));

const HOUR = 3_600_000;
if (Date.now() > fixture.namespaces.single.writtenAt + 3649 * 24 * HOUR) {
  throw new Error("The fixture's ten years are over. Run node test/upgrade/make-fixture.js.");
}

/**
 * No lease lasts over a year, so those that were running get a new deadline. A field holds one or more of:
 *
 *   | token (16) | deadline (8) | fence, attempt, flags (13) | terms | fingerprint | progress |
 *
 * where the last three begin with their length, in 2, 1 and 2 bytes.
 */
function moveDeadlines(leases: Buffer, writtenAt: number, deadline: number) {
  for (let at = 0; at < leases.length; ) {
    if (leases.readDoubleLE(at + 16) > writtenAt + HOUR) leases.writeDoubleLE(deadline, at + 16);
    at += 37;
    for (const size of [2, 1, 2]) at += size + leases.readUIntLE(at, size);
  }
}

interface Changes {
  /** The milliseconds that running leases have left. */
  leaseLeft?: number;
  /** The fence that every partition gave last. */
  lastFence?: number;
}

function commandsOf(namespace: Namespace, { leaseLeft = HOUR, lastFence }: Changes) {
  const { commands, writtenAt } = fixture.namespaces[namespace];
  const deadline = Date.now() + leaseLeft;
  return commands.map(([name, key, ...texts]: string[]) => {
    const args = texts.map((text) => Buffer.from(text, "latin1"));
    for (let index = 0; key.endsWith(":leases") && index < args.length; index += 2) {
      const isState = args[index].length === 0;
      if (!isState) moveDeadlines(args[index + 1], writtenAt, deadline);
      else if (lastFence) args[index + 1].writeDoubleLE(lastFence, 8);
    }
    // A take's score says when to look for its lapsed leases, and must not be later than they are.
    for (let index = 0; key.includes(":taken:") && index < args.length; index += 2) {
      args[index] = Buffer.from(String(Math.min(Number(texts[index]), deadline)));
    }
    return [name, key, ...args];
  });
}

/** A server that holds one namespace in format 2. `stop` also closes the guards that `open` gave. */
export async function startWithFixture(namespace: Namespace, changes: Changes = {}) {
  const server = await startRedis();
  await Promise.all(commandsOf(namespace, changes).map(([name, ...args]) => server.client.call(name, ...args)));
  const guards = [];
  return {
    client: server.client,
    async open(options: ConnectOptions = {}, login = "") {
      const url = server.url.replace("//", `//${login}`) + NAMESPACES[namespace].query;
      const guard = await connect(url, { namespace, onWarning() {}, ...options });
      guards.push(guard);
      return guard;
    },
    async stop() {
      await Promise.all(guards.map((guard) => guard.close({ wait: "100ms" })));
      await server.stop();
    },
  };
}

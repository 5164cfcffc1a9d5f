// Work on a long lease that goes on for as long as a fault needs it. Clients that are given the same key compete for it.
import { setTimeout as sleep } from "node:timers/promises";
import { LONG_LEASE } from "../common.js";

const KEEP = 30;

export function createLongWork({ guard, record, work }, kinds) {
  let currentKey;

  async function compete(kind, key) {
    const isOver = () => currentKey !== key;
    const fields = { kind, key, wait: 0, lease: LONG_LEASE, ...(kind === "once" && { keep: KEEP }) };
    const options = { lease: `${LONG_LEASE}ms`, wait: "0ms", ...(kind === "once" && { keep: `${KEEP}ms` }) };
    for (; !isOver(); await sleep(100)) {
      await record.call({ ...fields, verb: "run" }, (call) =>
        guard[kind](key, (context) => work.guarded({ ...fields, call }, context, { isOver }), options),
      );
    }
  }

  return {
    /** Resolves after `end`, once the last call has returned. */
    start(key) {
      currentKey = key;
      return Promise.all(kinds.filter((kind) => kind === "once" || kind === "lock").map((kind) => compete(kind, key)));
    },
    end() {
      currentKey = undefined;
    },
  };
}

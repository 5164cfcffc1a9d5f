// What the namespace takes of Redis's memory, and how long the rest lasts.
import { scanQueues } from "../delivery/overview.js";
import { Params, type Reply } from "../engine/operation.js";
import { Program } from "../engine/program.js";
import type { Session } from "../session.js";
import lua from "./memory.lua";

const INSPECT = new Program(lua).unconfirmed();
const OPERATION = { key: "memory:", params: new Params({ action: "memory.inspect" }) };
const MAX_QUEUES = 2000;
/** A shorter time shows nothing but noise. */
const SHORTEST_OBSERVATION = 1000;

export interface MemoryUse {
  /** In bytes, the largest first. Undefined where the user may not ask for the size of a key. */
  parts: [name: string, bytes: number][] | undefined;
  /** What is left of the budget on the fullest server, as a share of its limit. */
  freeShare: number;
  /** Of the server that will be full first; undefined if none is growing. Times are in milliseconds. */
  growth: { bytesPerDay: number; lasts: number; observedFor: number } | undefined;
}

/** Undefined if the namespace has never been used. */
export async function measureUse(session: Session): Promise<MemoryUse | undefined> {
  const { engine } = session;
  if (!(await engine.isInUse())) return undefined;
  const partitions = await Promise.all(
    (await engine.open()).partitions.map(async (partition) => {
      const detail = ((await engine.run(INSPECT, OPERATION, partition)).detail as Reply[]).map(Number);
      const [limit = 0, free = 0, grown = 0, observedFor = 0, audit = 0, records = 0, large = 0, leases = 0] = detail;
      return { limit, free, grown, observedFor, audit, records, large, leases };
    }),
  );
  const sum = (name: keyof (typeof partitions)[number]): number =>
    partitions.reduce((total, partition) => total + partition[name], 0);
  const parts: [string, number][] = [
    ["results and ids", sum("records") + sum("large")],
    ["the audit log", sum("audit")],
    ["running and held work", sum("leases")],
    ...(await queueSizes(session)),
  ];
  const growths = partitions
    .filter(({ grown, observedFor }) => grown > 0 && observedFor >= SHORTEST_OBSERVATION)
    .map(({ free, grown, observedFor }) => ({
      bytesPerDay: (grown / observedFor) * 86_400_000,
      lasts: (Math.max(free, 0) / grown) * observedFor,
      observedFor,
    }));
  return {
    parts: sum("records") < 0 ? undefined : parts.sort(([, a], [, b]) => b - a),
    freeShare: Math.min(...partitions.map(({ free, limit }) => free / limit)),
    growth: growths.sort((a, b) => a.lasts - b.lasts)[0],
  };
}

async function queueSizes(session: Session): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  for await (const page of scanQueues(session)) {
    await Promise.all(page.map(async (queue) => sizes.set(`${queue.kind} ${queue.name}`, (await queue.memory()).size)));
    if (sizes.size >= MAX_QUEUES) break;
  }
  return sizes;
}

import type { Operation, Result } from "../../engine/operation.js";
import type { Partition } from "../../engine/partition.js";
import { Program } from "../../engine/program.js";
import type { Session } from "../../session.js";
import lua from "./sink.lua";
import type { SinkState } from "./types.js";

export const SINK: Program = new Program(lua);

/** What Redis keeps for a sink, as JSON. */
export interface Progress extends Pick<SinkState, "exported" | "missed" | "lastExportAt" | "lastError"> {
  /** Every event up to here is in the target. */
  cursor: string;
  /** Saved before a write and dropped after it: events up to `until` may be in the target, at one of the marks. */
  doubt?: { until: string; marks: string[] };
}

/** All sinks live in the first partition, so that one call lists them. */
export async function homeOf({ engine }: Session): Promise<Partition> {
  return (await engine.open()).partitions[0] as Partition;
}

export async function runSinkOperation(session: Session, operation: Operation): Promise<Result> {
  return session.engine.run(SINK, operation, await homeOf(session));
}

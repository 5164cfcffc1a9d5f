// What the renewal thread and the holders' thread tell each other, besides the table.
import type { MessagePort } from "node:worker_threads";
import type { ParamsFields } from "../engine/operation.js";
import type { LuaScript } from "../engine/program.js";
import type { SecondLinkSettings } from "../engine/second-link.js";
import type { ErrorCode } from "../errors.js";

const { bigint: nanoseconds } = process.hrtime;

/** Milliseconds on a clock that never jumps, and that is the same in all threads. */
export function sharedClock(): number {
  return Number(nanoseconds()) / 1e6;
}

export interface ThreadData {
  port: MessagePort;
  /** Counts the thread's looks at the table. */
  looks: Int32Array;
}

/** One program, for one partition of one guard. */
export interface Place {
  link: number;
  prefix: string;
  lua: LuaScript;
}

/** An operation that is not the renewal of a plain lease, but answers as that does. */
export interface ExtraOperation {
  fields: ParamsFields;
  touches: readonly string[];
}

/** A link is the thread's connection for one guard. */
export type LinkOrder =
  | { do: "add link"; link: number; settings: SecondLinkSettings }
  | ({ do: "add place"; id: number } & Place)
  | { do: "connect" | "close"; link: number };

export type Order =
  LinkOrder | { do: "add page"; slotSize: number; memory: SharedArrayBuffer } | { do: "look"; by: number };

/** `sentAt` is when the renewal left, and is absent if Redis refused it. */
export type Renewal = [page: number, slot: number, version: number, sentAt?: number];

export type Report =
  | { of: "renewals"; renewals: Renewal[] }
  | { of: "connecting"; link: number }
  | { of: "fault"; link: number; code: ErrorCode; message: string };

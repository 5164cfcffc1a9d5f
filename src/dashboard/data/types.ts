// What /v1 answers. Most of it is the core's own types; only types are imported, so none of the core is bundled.
import type { KeyState, QueueKind } from "../../core/index.js";

export type {
  AuditEvent,
  AuditTotals,
  Finding,
  KeyLeases,
  LeaseView,
  OnceMatch,
  OnceState,
  QueueStatus,
  ScheduleState,
  SinkState,
} from "../../core/index.js";

export interface Info {
  version: string;
  namespace: string;
  time: string;
}

export interface KeyStatus extends KeyState {
  /** As a POST takes it. */
  key: unknown;
}

export interface QueueId {
  kind: QueueKind;
  name: string;
}

export interface RouteSettings {
  name: string;
  sender?: string;
  target: string;
}

export interface Letter {
  id: string;
  error: string;
  attempts: number;
  failedAt: string;
  value?: string;
  key?: unknown;
  values?: unknown[];
  eventId?: string;
  request?: { method: string; headers: Record<string, string>; body: string; bodyBytes: number };
}

export interface LetterPage {
  letters: Letter[];
  cursor?: string;
  asOf: string;
  total: number;
}

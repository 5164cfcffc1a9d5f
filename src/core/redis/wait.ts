// WAIT vouches for all that its socket wrote before it, and holds up all that comes after. So a wire has one under way,
// and the writes made meanwhile share the next. With a WAIT each, a lost replica would cost every batch its own time-out,
// one after another.
import type { Wire } from "./wire.js";

export interface Confirmation {
  replicas: number;
  waitMs: number;
}

/** How many replicas have the writes, or the error that WAIT met. */
export type Acknowledged = number | Error;

interface Line {
  current: Promise<Acknowledged>;
  next?: { wanted: Confirmation; answer: Promise<Acknowledged> };
}

const lines = new WeakMap<Wire, Line>();

/** Resolves with the answer to a WAIT that is written to the wire after this call. */
export function waitForReplicas(wire: Wire, { replicas, waitMs }: Confirmation): Promise<Acknowledged> {
  const line = lines.get(wire);
  if (!line) return send(wire, { replicas, waitMs });
  if (!line.next) {
    const wanted = { replicas, waitMs };
    line.next = { wanted, answer: line.current.then(() => send(wire, wanted)) };
  }
  line.next.wanted.replicas = Math.max(line.next.wanted.replicas, replicas);
  return line.next.answer;
}

function send(wire: Wire, { replicas, waitMs }: Confirmation): Promise<Acknowledged> {
  const line: Line = { current: wire.send("WAIT", [replicas, waitMs]).then(Number, (error: Error) => error) };
  lines.set(wire, line);
  void line.current.then(() => {
    if (line.next) return;
    lines.delete(wire);
    wire.nudge();
  });
  return line.current;
}

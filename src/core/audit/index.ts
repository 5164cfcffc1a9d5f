import type { Engine } from "../engine/engine.js";
import { OnceguardError } from "../errors.js";
import { integer } from "../options.js";
import type { Session } from "../session.js";
import { readPages } from "./pages.js";
import { createSink, listSinks } from "./sink/index.js";
import { readLag, readTotals } from "./totals.js";
import type { Audit, AuditEvent, AuditReadOptions } from "./types.js";

const limitRule = integer(Number.MAX_SAFE_INTEGER);

export function createAudit(session: Session): Audit {
  const { engine } = session;
  return {
    read: (options) => readEvents(engine, options),
    batches: (options) => readBatches(engine, options),
    pages: (options) => readPages(engine, options),
    totals: (options) => readTotals(engine, options),
    lag: (after) => readLag(engine, after),
    sink: (name) => createSink(session, name),
    sinks: () => listSinks(session),
  };
}

async function* readEvents(engine: Engine, options?: AuditReadOptions): AsyncGenerator<AuditEvent> {
  for await (const events of readBatches(engine, options)) for (const event of events) yield event;
}

async function* readBatches(engine: Engine, options?: AuditReadOptions): AsyncGenerator<AuditEvent[]> {
  let left = limitRule(options?.limit, "limit");
  for await (const { events, gap } of readPages(engine, options)) {
    if (gap !== undefined) {
      engine.warn(
        new OnceguardError("GAP", `${gap.missed ?? "Some"} audit events were gone before they could be read.`),
      );
    }
    if (events.length > 0) yield events.slice(0, left);
    left -= events.length;
    if (left <= 0) return;
  }
}

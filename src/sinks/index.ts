// Audit export, as the command line and the service use it. The core keeps positions and leases; this is the writing.
import { checkSinkOptions, type ExportOptions, type ExportOutcome, type Guard } from "../core/index.js";
import { declareSink, type SinkSettings } from "./settings.js";

export { CSV_HEADER, csvRows } from "./formats.js";
export { checkDestination } from "./settings.js";

type RunOptions = Pick<ExportOptions, "follow" | "keepTrying" | "retryFor" | "signal" | "onProgress">;

/** Throws what `exportAudit` would for these settings, and opens nothing. Returns the sink's name. */
export function checkSink(settings: SinkSettings): string {
  const { name, options } = declareSink(settings);
  checkSinkOptions(name, options);
  return name;
}

/** Faults that are retried, and gaps, go to the guard's `onWarning`. Closing the guard stops the export. */
export async function exportAudit(guard: Guard, settings: SinkSettings, run: RunOptions = {}): Promise<ExportOutcome> {
  const { name, target, options } = declareSink(settings);
  return guard.audit.sink(name).export(target, { ...options, ...run });
}

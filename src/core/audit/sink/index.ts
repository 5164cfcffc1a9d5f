import type { ParamsFields, Reply } from "../../engine/operation.js";
import { nameText, splitField } from "../../key.js";
import type { Session } from "../../session.js";
import { isoTime } from "../../time.js";
import { readLag } from "../totals.js";
import { Exporter, readExportOptions } from "./exporter.js";
import { type Progress, runSinkOperation } from "./progress.js";
import type { ExportOptions, Sink, SinkState } from "./types.js";

/** Throws what `audit.sink(name).export(target, options)` would, without a connection. */
export function checkSinkOptions(name: string, options?: ExportOptions): void {
  nameText(name, "name");
  readExportOptions(options);
}

export function createSink(session: Session, name: string): Sink {
  const key = `sink:${nameText(name, "The sink's name")}`;
  return {
    export: async (target, options) => new Exporter(session, key, target, readExportOptions(options)).run(),
    inspect: async () => (await listSinks(session, name))[0],
    async remove() {
      const { outcome, resent } = await runSinkOperation(session, {
        key,
        params: session.params({ action: "sink.remove" }),
      });
      return { status: outcome === "busy" ? "busy" : outcome === "absent" && !resent ? "absent" : "removed" };
    },
  };
}

type Listed = [field: Buffer, progress: Buffer, fence?: Reply, params?: Buffer];

export async function listSinks(session: Session, only?: string): Promise<SinkState[]> {
  const { detail } = await runSinkOperation(session, { key: "sink:", params: session.params({ action: "sink.list" }) });
  const listed = (detail as Listed[]).filter(([field]) => only === undefined || String(field) === `sink:${only}`);
  const states = listed.map(async ([field, progress, fence, params]): Promise<SinkState> => {
    const { cursor, doubt: _, ...shown }: Progress = JSON.parse(String(progress));
    const state = { name: splitField(String(field))[1], lag: await readLag(session.engine, cursor), ...shown };
    if (fence === undefined) return state;
    const { who, link }: ParamsFields = JSON.parse(String(params));
    return { ...state, exporter: { who, ...(link && { link }), since: isoTime(Number(fence) / 1000) } };
  });
  return (await Promise.all(states)).sort((a, b) => a.name.localeCompare(b.name));
}

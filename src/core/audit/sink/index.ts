import type { Reply, TermsFields } from "../../engine/step.js";
import { nameText, splitField } from "../../key.js";
import type { Session } from "../../session.js";
import { isoTime } from "../../time.js";
import { readLag } from "../totals.js";
import { Exporter, readExportOptions } from "./exporter.js";
import { type Note, runSinkStep } from "./note.js";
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
      const { outcome, resent } = await runSinkStep(session, { key, terms: session.terms({ action: "sink.remove" }) });
      return { status: outcome === "busy" ? "busy" : outcome === "absent" && !resent ? "absent" : "removed" };
    },
  };
}

type Listed = [field: Buffer, note: Buffer, fence?: Reply, terms?: Buffer];

export async function listSinks(session: Session, only?: string): Promise<SinkState[]> {
  const { detail } = await runSinkStep(session, { key: "sink:", terms: session.terms({ action: "sink.list" }) });
  const listed = (detail as Listed[]).filter(([field]) => only === undefined || String(field) === `sink:${only}`);
  const states = listed.map(async ([field, note, fence, terms]): Promise<SinkState> => {
    const { cursor, doubt: _, ...shown }: Note = JSON.parse(String(note));
    const state = { name: splitField(String(field))[1], lag: await readLag(session.engine, cursor), ...shown };
    if (fence === undefined) return state;
    const { who, link }: TermsFields = JSON.parse(String(terms));
    return { ...state, exporter: { who, ...(link && { link }), since: isoTime(Number(fence) / 1000) } };
  });
  return (await Promise.all(states)).sort((a, b) => a.name.localeCompare(b.name));
}

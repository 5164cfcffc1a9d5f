import type { ParamsFields, Reply } from "../engine/operation.js";
import { Program } from "../engine/program.js";
import { literalPattern, scanPartitions } from "../engine/scan.js";
import { fieldPrefix, splitField } from "../key.js";
import { optional, optionsReader, text } from "../options.js";
import type { Session } from "../session.js";
import { isoTime } from "../time.js";
import lua from "./inspect.lua";
import type { KeyLeases, LeasesOptions, LeaseView } from "./types.js";

const VIEW = new Program(lua).unconfirmed();

const readOptions = optionsReader("leases", { kind: optional(text()) });

/** Reads what `viewOf` in view.lua made. */
export function leaseView(reply: Reply): LeaseView {
  const [status, fence, attempt, deadline, params, progress] = reply as [Buffer, Reply, Reply, Reply, Buffer, Buffer];
  const { who, link }: ParamsFields = JSON.parse(String(params));
  return {
    status: String(status) as LeaseView["status"],
    fence: Number(fence),
    attempt: Number(attempt),
    // A fence is the time of its claim in microseconds, unless Redis's clock was set back.
    startedAt: isoTime(Number(fence) / 1000),
    expiresAt: isoTime(Number(deadline)),
    ...(who && { who }),
    ...(link && { link }),
    ...(progress.length > 0 && { progress: String(progress) }),
  };
}

function keyLeases(reply: Reply | undefined): KeyLeases {
  const [field, views, waiting] = reply as [Buffer, Reply[], Reply];
  const [kind, key] = splitField(String(field));
  return { kind, key, holders: views.map(leaseView), waiting: Number(waiting) };
}

export async function inspectLeases(session: Session, field: string): Promise<KeyLeases> {
  return keyLeases(
    (await session.engine.run(VIEW, { key: field, params: session.params({ action: "lease.inspect" }) })).detail,
  );
}

/** Every key that is running, crashed or held, in no order. */
export async function* listLeases(session: Session, options?: LeasesOptions): AsyncGenerator<KeyLeases> {
  const { kind } = readOptions(options);
  const match = kind === undefined ? "*:*" : `${literalPattern(fieldPrefix(kind))}*`;
  const seen = new Set<string>();
  for await (const page of scanPartitions(session, VIEW, { action: "lease.scan", match })) {
    for (const leases of page.map(keyLeases)) {
      // A scan may meet a field twice.
      if (seen.size < seen.add(`${leases.kind}:${leases.key}`).size) yield leases;
    }
  }
}

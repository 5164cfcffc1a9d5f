import { OnceguardError } from "../errors.js";
import type { Connection } from "../redis/connection.js";
import { BEING_RESTORED } from "../redis/faults.js";
import { layoutKey, partitionTag } from "../redis/keys.js";
import { SLOT_COUNT, SlotTags } from "../redis/slots.js";

/** The version of everything that is stored, which open.lua also knows. docs/architecture.md describes it. */
export const FORMAT = 3;
/** The first that was released, and so the oldest that is migrated. */
const OLDEST_FORMAT = 2;

const PARTITIONS_PER_PRIMARY = 4;

/** Fixed when a namespace is created. */
export interface Layout {
  format: number;
  /** One hash tag a partition. */
  partitions: string[];
  /** Set while a backup is restored into it: see backup/load/lock.ts. */
  restoring?: { token: string; wasThere: boolean; isMerge?: boolean | undefined; loaded?: string } | undefined;
}

/** Reads the namespace's layout, creating it on first use. `wanted` is the caller's partition count, if it gave one. */
export async function openLayout(connection: Connection, namespace: string, wanted?: number): Promise<Layout> {
  let stored = await connection.call("GET", [layoutKey(namespace)]);
  if (stored === null) {
    await storeLayout(connection, namespace, {
      format: FORMAT,
      partitions: await placePartitions(connection, namespace, wanted),
    });
    stored = await connection.call("GET", [layoutKey(namespace)]);
  }
  const layout = readLayout(String(stored), namespace);
  if (layout.restoring !== undefined) throw beingRestored(layout);
  if (wanted !== undefined && wanted !== layout.partitions.length) throw otherPartitions(namespace, layout);
  if (layout.format < FORMAT) {
    // Older programs that start from now on are told to upgrade. The data itself is migrated on first use, and each
    // partition has its own format, so nothing depends on this write, which a full server refuses.
    layout.format = FORMAT;
    await connection.call("SET", [layoutKey(namespace), JSON.stringify(layout)]).catch(() => {});
  }
  return layout;
}

export async function isCurrent(connection: Connection, namespace: string): Promise<boolean> {
  return formatOf(String(await connection.call("GET", [layoutKey(namespace)]))) === FORMAT;
}

/** NaN for text that is not a layout. */
function formatOf(text: string): number {
  return Number(/^\{"format":(\d+),/.exec(text)?.[1]);
}

/** Of several clients that start together, the first decides. */
export async function storeLayout(connection: Connection, namespace: string, layout: Layout): Promise<void> {
  await connection.call("SET", [layoutKey(namespace), JSON.stringify(layout), "NX"]);
}

export function readLayout(text: string, namespace: string): Layout {
  const format = formatOf(text);
  if (format >= OLDEST_FORMAT && format <= FORMAT) return JSON.parse(text);
  if (!Number.isNaN(format)) throw unknownFormat(namespace, format);
  const message = `The key ${layoutKey(namespace)} was not written by Onceguard. Use another namespace.`;
  throw new OnceguardError("UNSUPPORTED_FORMAT", message);
}

export function beingRestored({ restoring }: Layout): OnceguardError {
  const beingMerged =
    "The namespace is being merged in from a second private server. Wait for that, or if it was cut off, run onceguard status --local with the HOME and XDG_DATA_HOME of the command that began it";
  return new OnceguardError("RESTORING", `${restoring?.isMerge ? beingMerged : BEING_RESTORED}.`);
}

export function otherPartitions(namespace: string, { partitions }: Layout): OnceguardError {
  const message = `Namespace "${namespace}" was created with ${partitions.length} partitions. Leave \`partitions\` out, or back it up and restore it under a new name with the number that you want.`;
  return new OnceguardError("INVALID_ARGUMENT", message);
}

export function unknownFormat(namespace: string, format: number): OnceguardError {
  const advice = format > FORMAT ? "Upgrade Onceguard" : "Use another namespace";
  const message = `Namespace "${namespace}" is stored in format ${format}, and this release reads format ${FORMAT}. ${advice}.`;
  return new OnceguardError("UNSUPPORTED_FORMAT", message);
}

export function beingUpgraded(): OnceguardError {
  const message = "A newer release is upgrading the stored data, so this one starts no more work. Upgrade Onceguard.";
  return new OnceguardError("UNSUPPORTED_FORMAT", message);
}

/** Deals partitions to the primaries in turn, spaced evenly over each one's slots so that resharding splits them. */
export async function placePartitions(connection: Connection, namespace: string, wanted?: number): Promise<string[]> {
  const ranges: [number, number][][] = connection.isCluster ? await connection.slotRanges() : [[[0, SLOT_COUNT - 1]]];
  const count = wanted ?? (connection.isCluster ? ranges.length * PARTITIONS_PER_PRIMARY : 1);
  if (count === 1) return [partitionTag(namespace, 0)];

  const slotsOf = ranges.map((owned) =>
    owned.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, offset) => first + offset)),
  );
  const rounds = Math.ceil(count / slotsOf.length);
  const tags = new SlotTags(namespace);
  const placed = Array.from({ length: count }, (_, index) => {
    const slots = slotsOf[index % slotsOf.length] as number[];
    const round = Math.floor(index / slotsOf.length);
    return tags.in(slots[Math.floor(((round + 0.5) / rounds) * slots.length)] as number);
  });
  return [...new Set(placed)];
}

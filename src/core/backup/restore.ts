// A restore from start to end: lock an empty namespace, load it, and open it. If that fails, it is left as it was.
import type { Engine } from "../engine/engine.js";
import { beingRestored, FORMAT, type Layout, otherPartitions, placePartitions, readLayout } from "../engine/layout.js";
import { newToken } from "../lease/token.js";
import { layoutKey } from "../redis/keys.js";
import type { Item, Start } from "./items.js";
import { type LoadOptions, loadItems } from "./load/index.js";
import { holdsData, RestoreLock } from "./load/lock.js";
import { noteServers } from "./same-servers.js";

/** `items` are those after `start`. They are left unread if an earlier restore has loaded another backup. */
export async function restoreItems(
  engine: Engine,
  start: Start,
  items: AsyncIterable<Item>,
  options: LoadOptions,
): Promise<void> {
  const { connection, settings } = engine;
  await engine.server.refuseIfEvictsAnyKey();
  const stored = String((await connection.call("GET", [layoutKey(settings.namespace)])) ?? "");
  const layout = stored === "" ? undefined : readLayout(stored, settings.namespace);
  const earlier = layout?.restoring;
  const backup = `${start.namespace} ${start.fence}`;

  if (layout !== undefined && earlier?.loaded !== undefined) {
    // The caller counts what passes, and a pipe's writer would fail if it were left unread.
    if (earlier.loaded === backup) for await (const _ of items);
    await new RestoreLock(engine, layout.partitions, earlier.token, stored).open();
    if (earlier.loaded !== backup) throw holdsData(engine);
    return;
  }

  // A merge that took a restore over would open the namespace without the backup's records.
  const isMerge = options.merge !== undefined || undefined;
  if (isMerge && layout?.restoring !== undefined && !layout.restoring.isMerge) throw beingRestored(layout);

  // Clients may have opened a layout that no restore made, and they never read it again, so it has to stay.
  const restoring = { token: newToken(), wasThere: earlier?.wasThere ?? layout !== undefined, isMerge };
  const place = () => placePartitions(connection, settings.namespace, settings.partitions);
  let lock = new RestoreLock(engine, layout?.partitions ?? (await place()), restoring.token, stored);
  if (layout !== undefined && restoring.wasThere) await checkPresent(engine, lock, layout);

  await lock.setLayout(restoring);
  try {
    if (earlier !== undefined) {
      await lock.lockAll();
      await lock.clear();
      if (!restoring.wasThere) {
        await lock.release(true);
        lock = new RestoreLock(engine, await place(), restoring.token, lock.stored);
        await lock.setLayout(restoring);
      }
    }
    if (!(await lock.lockAll())) throw holdsData(engine);
    const expectSameServers = await noteServers(engine);
    await loadItems(lock, start, items, options);
    await expectSameServers();
  } catch (error) {
    // If this fails too, the namespace stays locked, and the next restore clears it.
    await undo(lock, restoring.wasThere).catch(() => {});
    throw error;
  }
  await lock.setLayout({ ...restoring, loaded: backup });
  await lock.open();
}

/** Refuses before anything is written, so that a namespace in use is not disturbed. */
async function checkPresent(engine: Engine, lock: RestoreLock, layout: Layout): Promise<void> {
  const { namespace, partitions } = engine.settings;
  if (layout.restoring === undefined && (layout.format < FORMAT || !(await lock.isEmpty()))) throw holdsData(engine);
  if (partitions !== undefined && partitions !== layout.partitions.length) throw otherPartitions(namespace, layout);
}

async function undo(lock: RestoreLock, wasThere: boolean): Promise<void> {
  await lock.clear();
  await lock.release(!wasThere);
  await (wasThere ? lock.setLayout() : lock.swapLayout(""));
}

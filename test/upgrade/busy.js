// A client that uses every feature at once, and notes what it does as lines of JSON. The release and the present code both run this.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ITEM } from "./contents.js";

const lease = "3s";
const MAX_ROUNDS = 5000;

/** Resolves to a function that ends the loops. Consumers and the schedule go on until the guard closes. */
export async function keepBusy(guard, who, file) {
  const note = (what, id) => appendFileSync(file, `${JSON.stringify({ who, what, id })}\n`);
  const work = async (what, id) => {
    note(what, id);
    await sleep(20);
  };
  const [list, route] = [guard.list("jobs"), guard.route("hooks")];

  // Both clients count from 0, so they ask for the same keys, ids and items.
  const loops = [
    ...["a", "b", "c"].map((lane) => (round) => guard.once(lane + round, () => work("once", lane + round), { lease })),
    () =>
      guard.lock("one at a time", ({ fence }) => work("lock", fence).then(() => note("unlock", fence)), {
        lease,
        wait: "1s",
      }),
    async (round) => {
      const [{ isSuccess }] = await list.push([who + round]);
      if (isSuccess) note("list added", who + round);
    },
    async (round) => {
      const { status } = await route.accept({ ids: [round], key: round % 4, body: Buffer.from(String(round)) });
      if (status === "accepted") note("route added", String(round));
    },
    async (round) => {
      const { success } = await guard.track({ ...ITEM, action: "add", itemId: round % 50, keySuffix: "in_progress" });
      if (success) note("track", round % 50);
    },
  ];
  await Promise.all([
    list.consume((value) => work("list", value), { lease, concurrency: 4 }),
    route.consume(({ body }) => work("route", String(body)), { lease }),
    guard.schedule("often", { every: "100ms", lease }, ({ tick }) => work("tick", tick.getTime())),
  ]);
  let isOver = false;
  const running = loops.map(async (call) => {
    for (let round = 0; round < MAX_ROUNDS && !isOver; round++) {
      await call(round).catch((error) => note("error", error.code));
      await sleep(15);
    }
  });
  return async () => {
    isOver = true;
    await Promise.all(running);
  };
}

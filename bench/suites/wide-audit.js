// Events read a second, beside a plain stream with an entry for each event.
import { variations } from "../harness/compare.js";
import { withDelayedRedis, withSyncedRedis } from "../harness/conditions.js";
import { withRedis } from "../harness/redis.js";

const module = new URL("../contenders/audit.js", import.meta.url);
// `inFlight` is for writing the log. It has one reader, since each page starts where the last one ended.
const usual = { work: "read", label: "20,000 events", count: 20_000, inFlight: 64, callers: 1 };
const one = { label: "1 event", count: 1 };

// Each turn first writes its log, so there is one after the warm-up.
const run = variations("audit", module, usual);

export default async () => {
  await withRedis(
    run("loopback", [
      one,
      { label: "100,000 events", count: 100_000 },
      { label: "one key among 20,000", oneKey: true },
      { label: "5,000 logged one at a time", count: 5000, inFlight: 1 },
      { label: "500-character keys", stem: "k".repeat(488) },
      { label: "Japanese keys", stem: "注文の確認メール".repeat(8) },
    ]),
  );
  await withDelayedRedis(run("1 ms away", [one, {}]));
  await withSyncedRedis(run("synced writes", [one, {}]));
};

// Each command of ours beside the nearest thing that needs no Onceguard. A job has the two lines of shell, `ours` and
// `peer`, in which $OG and $RC are our program and redis-cli, both with the server's address. Each copy that runs has
// its own name in $K, and $NS is the namespace. `lines` are the standard input of ours and `commands` that of the peer.
import { builds, withGuard } from "../harness/builds.js";
import { closedLoop } from "../harness/load.js";
import { keyOf } from "./clients.js";

const MANY = 100_000;
const range = (count, item) => Array.from({ length: count }, (_, index) => item(index));
const valuesOf = (count, bytes) => range(count, (index) => keyOf(index).padEnd(bytes, "x"));

const SIZES = [
  ["1 of 20 B", 1, 20],
  ["100,000 of 20 B", MANY, 20],
  ["100 of 500 kB", 100, 500_000],
];
const STEMS = [
  ["", ""],
  [", 500-character key", "k".repeat(480)],
  [", Japanese key", "注文の確認メール".repeat(8)],
];

function* chunks(values, size) {
  for (let start = 0; start < values.length; start += size) yield values.slice(start, start + size);
}

const guards = [
  ...STEMS.map(([label, stem]) => ({
    label: `once, new key${label}`,
    ours: `$OG once ${stem}$K -- true`,
    peer: `$RC SET ${stem}$K running NX && env true && $RC SET ${stem}$K done`,
  })),
  {
    label: "once, duplicate",
    ours: "$OG once $K -- true",
    peer: "$RC SET $K running NX",
    before: ({ address, build }, key) => withGuard(build, address, (guard) => guard.once(key, () => {})),
  },
  { label: "lock", ours: "$OG lock $K -- true", peer: "flock -n $K.lock true" },
  {
    // A run has been asked for, so this waits for no tick.
    label: "schedule, start to first run",
    ours: "$OG schedule $K --cron '0 0 29 2 *' -- sh -c 'kill $PPID'",
    peer: "flock -n $K.lock sh -c true",
    before: ({ address, build }, name) =>
      withGuard(build, address, async (guard) => {
        await (await guard.schedule(name, { cron: "0 0 29 2 *" }, () => {})).stop();
        await guard.schedule.runNow(name);
      }),
  },
];

const transfers = SIZES.flatMap(([size, count, bytes]) => {
  const values = () => valuesOf(count, bytes);
  const fill = async ({ client }, key) => {
    for (const chunk of chunks(values(), 10_000)) await client.lpush(key, chunk);
  };
  const popped = { peer: `$RC RPOP $K ${count}`, before: fill, bytes: count * bytes };
  return [
    {
      label: `push, ${size}`,
      ours: "$OG push $K",
      peer: "$RC --pipe",
      lines: values,
      // The peer's file is ready made, with as many values to a command as we send.
      commands: (key) => [...chunks(values(), bytes > 1000 ? 1 : 100)].map((chunk) => ["LPUSH", key, ...chunk]),
    },
    { label: `pop, ${size}`, ours: "$OG pop $K --all", ...popped },
    { label: `listen --list, ${size}`, ours: `$OG listen $K --list -n ${count}`, ...popped },
    {
      label: `publish, ${size}`,
      ours: "$OG publish $K",
      peer: "$RC --pipe",
      lines: values,
      commands: (key) => values().map((value) => ["PUBLISH", key, value]),
    },
    {
      label: `listen, ${size}`,
      ours: `exec $OG listen $K --max-buffered ${MANY} --max-buffered-size 64mb`,
      peer: "exec $RC SUBSCRIBE $K",
      endsAt: "the-end",
      async during({ client }, key) {
        while ((await client.pubsub("NUMSUB", key))[1] === 0) await new Promise((resolve) => setTimeout(resolve, 2));
        // Redis drops a subscriber that is 32 MB behind.
        for (const chunk of chunks(values(), bytes > 1000 ? 1 : 1000)) {
          await client.eval("for _, m in ipairs(ARGV) do redis.call('PUBLISH', KEYS[1], m) end", 1, key, chunk);
        }
        await client.publish(key, "the-end");
      },
    },
  ];
});

const tracking = [1, MANY].map((count) => ({
  label: `track add, ${count.toLocaleString("en")}`,
  ours: `$OG track add --prefix $K --suffix in_progress $(seq ${count})`,
  peer: "$RC --pipe",
  // The template's three commands.
  commands: (key) =>
    range(count, (index) => [
      ["GET", `${key}:${index}:completed`],
      ["SET", `${key}:${index}:in_progress`, `{"status":"in_progress"}`.padEnd(100), "EX", "3600", "NX"],
      ["PUBLISH", "redis-audit-log", "x".repeat(300)],
    ]).flat(),
}));

const trackedValue = () => JSON.stringify({ text: "x".repeat(500_000) });
tracking.push({
  label: "track update, 500 kB",
  ours: "$OG track update 1 --prefix $K --suffix completed --value-file /dev/stdin",
  peer: "$RC --pipe",
  lines: () => [trackedValue()],
  commands: (key) => [["SET", `${key}:1:completed`, trackedValue(), "EX", "3600"]],
});

/** These only read, so `once` sets them up for all turns: as many leases and events, and a plain hash and stream of the same. */
const readings = [1, MANY].flatMap((count) => {
  const name = `reading${count}`;
  const once = async ({ address, client }) => {
    const claimAll = (guard) =>
      closedLoop((index) => guard.lock.claim(keyOf(index), { lease: "1h" }), { inFlight: 512, count });
    for (const build of builds) await withGuard(build, address, claimAll, { namespace: `${build.namespace}-${name}` });
    const pipeline = client.pipeline();
    for (let index = 0; index < count; index++) {
      const text = JSON.stringify({ action: "lock.claim", key: keyOf(index), fence: 1.7e15 + index, who: "host:4711" });
      pipeline.hset(`${name}-hash`, keyOf(index), text).xadd(`${name}-stream`, "*", "event", text);
    }
    await pipeline.exec();
  };
  return [
    ["audit", `XRANGE ${name}-stream - +`],
    ["audit --json", `XRANGE ${name}-stream - +`],
    ["status", `HGETALL ${name}-hash`],
  ].map(([command, peer]) => ({
    label: `${command}, ${count.toLocaleString("en")}`,
    ours: `$OG --namespace $NS-${name} ${command}`,
    peer: `$RC ${peer}`,
    bytes: count * 50,
    once,
  }));
});

export const jobs = [...guards, ...transfers, ...tracking, ...readings];

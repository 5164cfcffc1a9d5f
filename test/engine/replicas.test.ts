import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { type ConnectOptions, connect, type OnceguardError } from "../../src/index.js";
import { isInSync, QUICK_SYNC, until } from "../support/cluster.js";
import { collect, latch } from "../support/guard.js";
import { startRedis, type TestRedis } from "../support/redis.js";
import { startSentinel } from "../support/sentinel.js";

async function server(args: string[] = []) {
  const started = await startRedis([...QUICK_SYNC, ...args]);
  onTestFinished(() => started.stop());
  return started;
}

async function replicaOf(primary: TestRedis) {
  const replica = await server(["--replicaof", "127.0.0.1", String(primary.port)]);
  await until("the replica is in sync", () => isInSync(replica));
  await until(
    "it acknowledges",
    async () => (await primary.client.set("x", 1).then(() => primary.client.wait(1, 100))) === 1,
  );
  return replica;
}

async function open(at: { url: string }, options: ConnectOptions = {}) {
  const warnings: OnceguardError[] = [];
  const guard = await connect(at.url, { onWarning: (warning) => warnings.push(warning), ...options });
  onTestFinished(() => guard.close({ wait: "0s" }));
  return Object.assign(guard, { warnings });
}

test("a replica has the claim before the work starts, and the result before the call returns", async () => {
  const primary = await server();
  const guard = await open(primary);
  await guard.once("before there is a replica", () => 1);
  const replica = await replicaOf(primary);
  const waits = () => guard.once("probe", () => 1).then(() => primary.client.info("commandstats"));
  await primary.client.config("RESETSTAT");
  await expect.poll(waits, { timeout: 5000 }).toContain("cmdstat_wait");

  const has = (hash: string, n: number) => replica.client.hexists(`onceguard:{default:0}:${hash}`, `o:${n}`);
  const seen = await Promise.all(
    Array.from({ length: 300 }, async (_, n) => [
      (await guard.once(n, () => has("leases", n))).value,
      await has("records:3", n),
    ]),
  );
  expect(new Set(seen.flat())).toEqual(new Set([1]));
  expect(guard.warnings).toEqual([]);
});

test("while the replica does not confirm, no work starts and no renewal is trusted, but keys can be inspected", async () => {
  const primary = await server();
  const replica = await replicaOf(primary);
  const guard = await open(primary, { timeout: "1s" });
  const [started, finish] = [latch<AbortSignal>(), latch()];
  const hold = ({ signal }) => {
    started.open(signal);
    return finish.opened;
  };
  const running = guard.once("running", hold, { lease: "900ms" });
  const signal = await started.opened;
  process.kill(replica.pid(), "SIGSTOP");
  // The replica has no later deadline than this.
  const { expiresAt } = await guard.once.inspect("running");
  const abortedAt = once(signal, "abort").then(() => Date.now());

  const work = vi.fn();
  await expect(guard.once("new", work)).rejects.toMatchObject({ code: "NOT_REPLICATED" });
  expect(work).not.toHaveBeenCalled();
  expect(await abortedAt).toBeLessThan(Date.parse(expiresAt) + 500);
  expect(await guard.once.inspect("running")).toMatchObject({ fence: expect.any(Number) });

  process.kill(replica.pid(), "SIGCONT");
  finish.open();
  expect(await running).toMatchObject({ status: "ran" });
  await expect.poll(() => guard.once("new", work), { timeout: 10_000 }).toMatchObject({ status: "ran" });
});

test("a push that no replica confirms says that its outcome is unknown", async () => {
  const primary = await server();
  const replica = await replicaOf(primary);
  const guard = await open(primary, { timeout: "400ms" });
  expect(await guard.list("jobs").push(["a"])).toMatchObject([{ isSuccess: true }]);
  expect(await replica.client.lrange("jobs", 0, -1)).toEqual(["a"]);
  await replica.client.replicaof("NO", "ONE");
  const error = await guard
    .list("jobs")
    .push(["b"])
    .catch((error) => error);
  expect([error.code, error.value]).toMatchObject(["NOT_REPLICATED", [{ isSuccess: false, outcomeUnknown: true }]]);
});

test("when the last replica goes, work goes on with a warning, or stops with minReplicas", async () => {
  const primary = await server();
  const replica = await replicaOf(primary);
  const [lenient, strict] = [
    await open(primary, { timeout: "10s" }),
    await open(primary, { minReplicas: 1, timeout: "1s" }),
  ];
  await Promise.all([lenient.once("a", () => 1), strict.once("b", () => 1)]);
  await replica.kill();
  expect(await lenient.once("c", () => 1)).toMatchObject({ status: "ran" });
  expect(lenient.warnings).toMatchObject([{ code: "NOT_REPLICATED" }]);

  const work = vi.fn();
  await expect(strict.once("d", work)).rejects.toMatchObject({ code: "NOT_REPLICATED" });
  await expect(strict.once("e", work)).rejects.toMatchObject({
    message: expect.stringContaining("0 online"),
    outcomeUnknown: false,
  });
  expect(await strict.once.inspect("e")).toEqual({ status: "free" });
  expect(work).not.toHaveBeenCalled();
  await replicaOf(primary);
  expect(await strict.once("e", work)).toMatchObject({ status: "ran" });
});

test("a primary whose replica was promoted confirms nothing for a while", async () => {
  const primary = await server();
  const replica = await replicaOf(primary);
  const guard = await open(primary, { timeout: "400ms" });
  await guard.once("before", () => 1);
  await replica.client.replicaof("NO", "ONE");
  const work = vi.fn();
  await expect(guard.once("after", work)).rejects.toMatchObject({ outcomeUnknown: true });
  expect(work).not.toHaveBeenCalled();
});

test("where WAIT is blocked, work goes on with one warning, or stops with minReplicas", async () => {
  const primary = await server();
  await replicaOf(primary);
  await primary.client.acl("SETUSER", "default", "-wait");
  const [lenient, strict] = [await open(primary), await open(primary, { minReplicas: 1, timeout: "300ms" })];
  for (const key of ["a", "b"]) expect(await lenient.once(key, () => 1)).toMatchObject({ status: "ran" });
  expect(lenient.warnings).toMatchObject([{ code: "NOT_REPLICATED", message: expect.stringContaining("WAIT") }]);
  await expect(strict.once("c", () => 1)).rejects.toThrow(/does not allow WAIT/);
  expect(await lenient.doctor()).toContainEqual(expect.objectContaining({ check: "replicas", level: "warning" }));
  expect(await strict.doctor()).toContainEqual(expect.objectContaining({ check: "replicas", level: "problem" }));
});

test("a server that comes back with an older snapshot is noticed", async () => {
  const primary = await server();
  const guard = await open(primary);
  await guard.once("saved", () => 1);
  await primary.client.save();
  for (const key of ["lost", "lost too"]) await guard.once(key, () => 1);
  await primary.kill();
  await primary.start();
  expect(await guard.once("saved", () => 2)).toEqual({ status: "duplicate", value: 1 });
  expect(guard.warnings).toMatchObject([{ code: "DATA_LOST" }]);
  await expect.poll(() => collect(guard.audit.read({ outcome: "data-lost" }))).toHaveLength(1);
  expect(await (await open(primary)).doctor()).toContainEqual(
    expect.objectContaining({ check: "data", level: "problem" }),
  );
});

test("under Sentinel, work goes on beside a silent replica, and for a new client once all replicas are dead", async () => {
  const group = await startSentinel({ replicas: 2 });
  onTestFinished(() => group.stop());
  const [, silent, other] = group.nodes;
  const guard = await open(group, { timeout: "10s" });
  await guard.once("before", () => 1);
  process.kill(silent.pid(), "SIGSTOP");
  expect(await guard.once("beside", () => 1)).toMatchObject({ status: "ran" });
  expect(await other.client.hexists("onceguard:{default:0}:records:3", "o:beside")).toBe(1);
  await Promise.all([silent.kill(), other.kill()]);
  expect(await (await open(group)).once("alone", () => 1)).toMatchObject({ status: "ran" });
});

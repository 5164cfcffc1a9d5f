import { expect, test, vi } from "vitest";
import { runCli } from "../support/cli.js";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();
const SECRET = "ann@example.com";

test.each([1, 300, 1000])("a result of %i addresses goes, and the key stays done", async (times) => {
  const guard = (await redis.open()).as({ link: "https://example.com/run/1" });
  await guard.once("signup", () => SECRET.repeat(times), { fingerprint: 1 });
  const { value: _, link: __, ...before } = (await guard.once.inspect("signup")) as Record<string, unknown>;

  expect(await guard.once.erase("signup")).toEqual({ status: "erased" });
  expect(await guard.once.inspect("signup")).toEqual({ ...before, omitted: "it was erased" });
  const work = vi.fn();
  expect(await guard.once("signup", work, { fingerprint: 2 })).toEqual({
    status: "duplicate",
    omitted: "it was erased",
  });
  expect(work).not.toHaveBeenCalled();
  for (const name of ["records:3", "parcels"]) {
    const stored = await redis.server.client.hvals(`onceguard:{${guard.namespace}:0}:${name}`);
    expect(stored.join()).not.toContain("example.com");
  }
  expect(await collect(guard.audit.read({ action: "once.erase" }))).toMatchObject([
    { key: "signup", outcome: "erased", fence: before.fence },
  ]);
});

test("a failed key stays failed, and an unknown one stays free", async () => {
  const { once } = await redis.open();
  await once("failed", () => Promise.reject(new Error("no"))).catch(() => {});
  expect([await once.erase("failed"), await once.erase("new")]).toEqual([{ status: "erased" }, { status: "absent" }]);
  expect([await once.claim("failed"), await once.claim("new")]).toMatchObject([{ attempt: 2 }, { attempt: 1 }]);
});

test("the command refuses a key that is running or held, and erases it once it is done", async () => {
  const { once, namespace } = await redis.open();
  const erase = (key: string) => runCli(["erase", key, "--redis", redis.server.url, "--namespace", namespace]);
  const [running, held] = (await Promise.all([once.claim("running"), once.claim("held")])) as { token: string }[];
  await once.release("held", held.token, { hold: true });
  expect(await erase("running")).toMatchObject({ status: 75, stdout: expect.stringContaining("still running") });
  expect(await erase("held")).toMatchObject({ status: 75, stdout: expect.stringContaining("onceguard reset") });

  await once.complete("running", running.token, SECRET);
  expect(await erase("running")).toMatchObject({ status: 0, stdout: "running was erased, and keeps its status.\n" });
  expect(await once.claim("running")).toMatchObject({ status: "duplicate", omitted: "it was erased" });
});

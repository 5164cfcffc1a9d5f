import { expect } from "vitest";
import { mergeServers } from "../../src/core/index.js";
import { depthOf, soon } from "../support/queue.js";
import { expectReplays } from "../upgrade/checks.js";
import { startWithFixture } from "../upgrade/fixture.js";
import { guardOn, mergeTest, newServer } from "./support.js";

mergeTest(
  "the jobs of both servers are joined once, even if some are delivered before a merge is repeated",
  async () => {
    const [from, to] = [await newServer(), await newServer()];
    const [theirs, ours] = [await guardOn(from.url, { partitions: 3 }), await guardOn(to.url)];
    const accept = (guard, id: string) => guard.route("hooks").accept({ ids: [id], key: "one", body: Buffer.from(id) });
    await accept(ours, "ours");
    for (const id of ["first", "second"]) await accept(theirs, id);
    const got: string[] = [];
    await ours.route("hooks").consume(({ body }) => void got.push(String(body)));

    expect(await mergeServers(from.url, to.url, "id")).toEqual(["the audit log"]);
    await soon(() => got).toEqual(["ours", "first", "second"]);
    await soon(() => ours.route("hooks").depth()).toEqual(depthOf());
    await to.client.del("onceguard:merged:id");
    await mergeServers(from.url, to.url, "id");
    expect([got.length, await ours.route("hooks").depth()]).toEqual([3, depthOf()]);
    expect((await accept(ours, "second")).status).toBe("duplicate");
  },
);

mergeTest("of two states of a key, the one that better prevents a repeat stays", async () => {
  const [from, to] = [await newServer(), await newServer()];
  const guards = [await guardOn(from.url), await guardOn(to.url)];
  const weakestFirst = {
    failed: (once, key, token) => once.release(key, token),
    crashed: (once, key, token) => once.renew(key, token, { lease: "100ms" }),
    held: (once, key, token) => once.release(key, token, { hold: true }),
    running: () => {},
    done: (once, key, token) => once.complete(key, token),
  };
  const names = Object.keys(weakestFirst);
  const pairs = names.flatMap((first) => names.map((second) => [first, second]));
  for (const pair of pairs) {
    for (const [side, { once }] of guards.entries()) {
      const { token } = (await once.claim(pair)) as { token: string };
      await weakestFirst[pair[side]](once, pair, token);
    }
  }
  await soon(() => guards[1].once.inspect(["done", "crashed"])).toMatchObject({ status: "crashed" });
  await mergeServers(from.url, to.url, "id");
  for (const pair of pairs) {
    const stronger = names.findLast((name) => pair.includes(name));
    expect([pair, (await guards[1].once.inspect(pair)).status]).toEqual([pair, stronger]);
  }
});

mergeTest("a merge that is cut off says what finishes it, and the next does", async () => {
  const [from, to] = [await newServer(), await newServer()];
  await (await guardOn(from.url)).once("done", () => 1);
  // Without HSCAN it cannot take back what it wrote, as if it had been killed.
  await to.client.call("ACL", "SETUSER", "limited", "on", ">secret", "~*", "&*", "+@all", "-xadd", "-hscan");
  await expect(mergeServers(from.url, to.url.replace("//", "//limited:secret@"), "id")).rejects.toThrow();
  const refusal = await (await guardOn(to.url)).once("done", () => 2).catch((error) => error);
  expect(refusal).toMatchObject({ code: "RESTORING", message: expect.stringMatching(/merged.*XDG_DATA_HOME/) });
  expect(refusal.message).not.toContain("onceguard restore");

  expect(await mergeServers(from.url, to.url, "id")).toEqual([]);
  expect(await (await guardOn(to.url)).once("done", () => 2)).toEqual({ status: "duplicate", value: 1 });
});

mergeTest("either server may be in format 2", async () => {
  const [from, to] = [await startWithFixture("single"), await startWithFixture("single")];
  try {
    const [source, target] = [from, to].map(({ client }) => `redis://127.0.0.1:${client.options.port}`);
    await mergeServers(source, target, "id");
    const guard = await to.open();
    await expectReplays(guard);
    expect(await guard.route("hooks").depth()).toEqual(depthOf({ waiting: 30, inFlight: 3, retrying: 4, dead: 5 }));
  } finally {
    await Promise.all([from.stop(), to.stop()]);
  }
});

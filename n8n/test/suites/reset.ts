import { describe, test } from "vitest";
import { outputOf } from "../support/api.js";
import { manual } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { type Node, ours, set, workflow } from "../support/workflow.js";

export function resets(stack: Stack) {
  const LOOKED = "={{ $('Look').item.json.fence }}";

  /** Get Status, the given nodes, then Reset, saved as n8n saves them: without the parameters at their defaults. */
  async function lookThenReset(type: string, between: Node[], parameters: object = {}) {
    const look = ours("Look", type, { operation: "inspect", key: "a" });
    const reset = ours("Reset", type, { operation: "reset", key: "a", ...parameters });
    const flow = await stack.save(workflow([manual(), look, ...between, reset]));
    const run = async () => outputOf(await flow.test("Start"), "Reset")[0].status;
    return { key: ["workflow", flow.id, "a"], run };
  }

  describe.concurrent("Reset", () => {
    test.for([
      ["the input item", [], {}],
      ["an earlier node", [set("Approve", "{ status: 'held' }")], { fence: LOOKED }],
      ["a longer expression", [], { fence: "={{ Number($json.fence) }}" }],
    ])(
      "forgets a key that Get Status saw done, with the fence from %s",
      async ([, between, parameters], { expect }) => {
        const { key, run } = await lookThenReset("runOnce", between, parameters);
        await stack.guard.once(key, () => "paid");
        expect(await run()).toBe("reset");
        expect(await stack.guard.once.inspect(key)).toEqual({ status: "free" });
      },
    );

    test("leaves a key that finished after Get Status", async ({ expect }) => {
      const approval = stack.work();
      const { key, run } = await lookThenReset("runOnce", [approval.node()], { fence: LOOKED });
      const { token } = await stack.guard.once.claim(key, { lease: "10m" });
      const outcome = run();
      const call = await approval.next();
      await stack.guard.once.complete(key, token, "paid");
      call.finish({ status: "done" });
      expect(await outcome).toBe("changed");
      expect(await stack.guard.once.inspect(key)).toMatchObject({ status: "done", value: "paid" });
    });

    test("that is set to Held leaves a finished key", async ({ expect }) => {
      const { key, run } = await lookThenReset("runOnce", [], { status: "held" });
      await stack.guard.once(key, () => "paid");
      expect(await run()).toBe("changed");
    });

    test("takes a lock from a crashed holder, unless that has come back", async ({ expect }) => {
      const approval = stack.work();
      const { key, run } = await lookThenReset("lock", [approval.node()], { fence: LOOKED });
      const { lock } = stack.guard;
      const { token } = await lock.claim(key, { lease: "10m" });
      for (const comesBack of [true, false]) {
        await lock.renew(key, token, { lease: "100ms" });
        await expect.poll(() => lock.inspect(key)).toMatchObject({ status: "free" });
        const outcome = run();
        const call = await approval.next();
        if (comesBack) await lock.renew(key, token, { lease: "10m" });
        call.finish();
        expect(await outcome).toBe(comesBack ? "changed" : "reset");
      }
    });
  });
}

// Executions that succeed although the work on an item did not.
import { describe, test } from "vitest";
import { guarded, lock, once, onceEach, verdict, withIds } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { called, longWait, node, oneByOne, ours, reference, split, webhook, workflow } from "../support/workflow.js";

export function setbacks(stack: Stack) {
  const statuses = (flow, ids: string) =>
    Promise.all([...ids].map(async (id) => (await stack.stateOf(flow, id)).status));

  describe.concurrent("A setback in an execution that succeeds", () => {
    test.for(["continueErrorOutput", "continueRegularOutput"])(
      "fails only its item: %s",
      async (onError, { expect }) => {
        const work = stack.work((call) => (call.item.id === "b" ? call.fail() : call.finish()));
        const flow = await stack.publish(
          workflow([webhook(), split(), onceEach({ onFailure: "hold" }), { ...work.node(), onError }]),
        );
        await flow.send(withIds(..."abc"));
        expect((await flow.ended(1))[0].status).toBe("success");
        expect(await statuses(flow, "abc")).toEqual(["done", "held", "done"]);
      },
    );

    test("fails all the items that were merged into it, and none if it is on Duplicate", async ({ expect }) => {
      const broken = { ...stack.work((call) => call.fail()).node(), onError: "continueRegularOutput" };
      const merge = node("Merge", "aggregate", { aggregate: "aggregateAllItemData" });
      for (const [output, status] of [
        [0, "failed"],
        [1, "done"],
      ] as const) {
        const flow = await stack.publish(workflow([webhook(), split(), onceEach(), output, merge, broken]));
        await flow.send(withIds(..."abab"));
        expect(await statuses(flow, "ab")).toEqual([status, status]);
      }
    });

    test("is made good by a later try of the node, or by Mark Item Done", async ({ expect }) => {
      for (const remedy of ["again", "mark"]) {
        const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish()));
        const step = { ...work.node(), onError: "continueErrorOutput" };
        const then = remedy === "again" ? step : ours("Done", "runOnce", { operation: "markDone" });
        const flow = await stack.publish(workflow([webhook(), once(), step, 1, node("Handle", "noOp"), then]));
        await flow.send({ id: "a" });
        expect(await statuses(flow, "a")).toEqual(["done"]);
      }
    });

    const swallowing = (work) => ({ ...work.node(), onError: "continueErrorOutput" });

    test("ahead of the guard in a loop leaves the item before it done", async ({ expect }) => {
      const [loop, work] = [oneByOne(), stack.work((call) => call.finish())];
      const lookUp = swallowing(stack.work((call) => (call.item.id === "b" ? call.fail() : call.finish())));
      const flow = await stack.publish(
        workflow([webhook(), split(), loop, 1, lookUp, onceEach(), work.node("Real"), loop], [lookUp, 1, loop]),
      );
      await flow.send(withIds(..."abc"));
      expect(await statuses(flow, "abc")).toEqual(["done", "free", "done"]);
    });

    test("after a loop fails all the items that were merged into it", async ({ expect }) => {
      const [loop, merge] = [oneByOne(), node("Merge", "aggregate", { aggregate: "aggregateAllItemData" })];
      const broken = swallowing(stack.work((call) => call.fail()));
      const flow = await stack.publish(workflow([webhook(), split(), loop, 1, onceEach(), loop, merge, broken]));
      await flow.send(withIds(..."abc"));
      expect(await statuses(flow, "abc")).toEqual(["failed", "failed", "failed"]);
    });

    test("does not include a repeat within the execution, also after a Retry", async ({ expect }) => {
      const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish()));
      const inner = { ...onceEach(), name: "Each" };
      const flow = await stack.publish(workflow([webhook(), once(), split(), inner, work.node()]));
      await flow.send({ id: "a", ...withIds(..."bb") });
      await stack.retry(work.calls[0].execution);
      expect(await statuses(flow, "ab")).toEqual(["done", "done"]);
    });

    test.for([
      [{}, "held"],
      [{ lenient: true }, "done"],
    ] as const)("in a guarded sub-workflow, with %o, leaves its key %s", async ([options, status], { expect }) => {
      const work = stack.work((call) => (call.item.id === "b" ? call.fail() : call.finish()));
      const child = await stack.publish(workflow([called(), swallowing(work)]));
      const guard = onceEach({ operation: "subWorkflow", workflowId: reference(child.id), onFailure: "hold", options });
      const flow = await stack.publish(workflow([webhook(), split(), guard]));
      await flow.send(withIds(..."abc"));
      expect(await statuses(flow, "abc")).toEqual(["done", status, "done"]);
    });

    test("in a guarded sub-workflow counts after a Wait too", async ({ expect }) => {
      const [before, work] = [stack.work((call) => call.finish()), stack.work((call) => call.fail())];
      const child = await stack.publish(workflow([called(), before.node("Before"), longWait(), swallowing(work)]));
      const guard = once({ operation: "subWorkflow", workflowId: reference(child.id) });
      const flow = await stack.publish(workflow([webhook({ responseMode: "onReceived" }), guard]));
      await flow.send({ id: "a" });
      await stack.resume((await before.next()).execution);
      await expect.poll(() => statuses(flow, "a")).toEqual(["failed"]);
    });

    test.for([
      [false, 1],
      [true, 0],
    ] as const)("behind a list trigger, lenient %s, leaves %i dead letters", async ([lenient, dead], { expect }) => {
      const work = stack.work((call) => call.fail());
      const list = `swallowed-${lenient}`;
      const trigger = ours("On", "redisMessagingTrigger", { list, options: { maxAttempts: 1, lenient } });
      await stack.publish(workflow([trigger, swallowing(work)]));
      await stack.redis.client.lpush(list, "x");
      await work.next();
      await expect.poll(stack.guard.list(list).depth).toEqual({ waiting: 0, inFlight: 0, retrying: 0, dead });
    });

    test("behind Gather hands the messages to the next execution", async ({ expect }) => {
      const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish()));
      const burst = ours("Gather", "gather", {
        key: "chat",
        quiet: "200ms",
        options: { value: "={{ $json.body.n }}" },
      });
      const flow = await stack.publish(workflow([webhook(), burst, swallowing(work)]));
      for (const n of [1, 2]) await flow.send({ n });
      expect(work.calls.slice(1).flatMap(({ item }) => item.values)).toEqual([1, 2]);
    });

    test("includes a list value whose Run Once key is still with a run that crashed", async ({ expect }) => {
      const work = stack.work((call) => call.finish());
      const trigger = ours("On", "redisMessagingTrigger", { list: "guarded", options: { maxAttempts: 50 } });
      const flow = await stack.publish(workflow([trigger, once({ key: "a" }), work.node()]));
      const { fence } = await stack.guard.once.claim(["workflow", flow.id, "a"], { lease: "1h" });
      await stack.redis.client.lpush("guarded", "x");
      await flow.ended(1);
      await stack.guard.once.reset(["workflow", flow.id, "a"], { fence });
      expect((await work.next()).item.attempt).toBeGreaterThan(1);
    });

    test("includes being turned away by a lock", async ({ expect }) => {
      const work = stack.work((call) => work.calls.length > 1 && call.finish());
      const flow = await stack.publish(guarded(once(), lock(), work.node()));
      const first = flow.send({ id: "a" });
      const holder = await work.next();
      await flow.send({ id: "b" });
      holder.finish();
      await first;
      expect(verdict(await flow.send({ id: "b" }))).toBe("passed");
    });
  });
}

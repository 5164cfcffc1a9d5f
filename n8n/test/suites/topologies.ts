import { describe, test } from "vitest";
import { connect } from "../../../dist/index.js";
import { startCluster } from "../../../test/support/cluster.js";
import { startSentinel } from "../../../test/support/sentinel.js";
import { lock, onceEach, times, withIds } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { ours, split, webhook, workflow } from "../support/workflow.js";
import { every } from "./schedule.js";

export function topologies(stack: Stack) {
  describe.runIf(stack.mode === "regular").concurrent("Redis with several servers", () => {
    test.for([
      ["Sentinel", startSentinel],
      ["Cluster", startCluster],
    ] as const)("every node works on a %s", async ([, start], { expect, onTestFinished }) => {
      const servers = await start();
      const guard = await connect(servers.url);
      onTestFinished(() => guard.close().finally(servers.stop));
      const credentials = await stack.credentialFor(servers.url);
      const on = (node) => ({ ...node, credentials });
      const [work, worker, ticks] = [
        stack.work(),
        stack.work((call) => call.finish()),
        stack.work((call) => call.finish()),
      ];

      const id = "={{ $json.id }}";
      const steps = [
        onceEach({ options: { lease: "3s" } }),
        lock({ key: id }),
        ours("Track", "itemTracker", { keyPrefix: "items", itemId: id }),
        ours("Push", "redisMessaging", { list: "jobs" }),
        ours("Gather", "gather", { key: "all", quiet: "100ms" }),
      ];
      const flow = await stack.publish(workflow([webhook(), split(), ...steps.map(on), work.node()]));
      const triggered = await stack.publish(
        workflow(
          [on(ours("On", "redisMessagingTrigger", { list: "jobs" })), worker.node()],
          [on(every("500ms")), ticks.node("Ticked")],
        ),
      );
      const first = flow.send(withIds(...times(8, String)));
      const call = await work.next();
      const stateOf = () => guard.once.inspect(["workflow", flow.id, "0"]);
      const { expiresAt } = await stateOf();
      await expect.poll(async () => (await stateOf()).expiresAt > expiresAt).toBe(true);
      call.finish();
      await first;

      expect(call.item.values).toHaveLength(8);
      expect((await stateOf()).status).toBe("done");
      await expect.poll(() => worker.calls).toHaveLength(8);
      await expect.poll(() => ticks.calls.length).toBeGreaterThan(1);
      await triggered.deactivate();
    });
  });
}

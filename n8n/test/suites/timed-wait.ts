import { test } from "vitest";
import { once } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { node, webhook, workflow } from "../support/workflow.js";

/** The shortest Wait that parks an execution takes 65 s, so other suites run between these two halves. */
export function timedWait(stack: Stack, meanwhile: () => void) {
  let flow: Awaited<ReturnType<Stack["publish"]>>;
  const status = async () => (await stack.stateOf(flow)).status;

  test("a timed Wait parks its execution with the key", async ({ expect }) => {
    const steps = [once({ options: { lease: "2s" } }), node("Wait", "wait", { amount: 66 })];
    flow = await stack.publish(workflow([webhook({ responseMode: "onReceived" }), ...steps]));
    await flow.send({ id: "a" });
    await stack.n8n.reach((await flow.first()).id, "waiting");
    expect(await status()).toBe("running");
  });

  meanwhile();

  test("a timed Wait keeps the key until it has ended", async ({ expect }) => {
    await expect.poll(status, { timeout: 100_000 }).not.toBe("running");
    expect(await status()).toBe("done");
  });
}

// The ways an execution can end, and the gaps in what n8n says about them.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, test } from "vitest";
import { startProxy } from "../../../test/support/proxy.js";
import { startRedis } from "../../../test/support/redis.js";
import { outputOf } from "../support/api.js";
import { guarded, lock, once, onceEach, times, verdict, withIds } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { called, longWait, node, reference, set, split, webhook, workflow } from "../support/workflow.js";

export function endings(stack: Stack) {
  const stop = (execution: string) => stack.n8n.api("POST", `/executions/${execution}/stop`);
  const retry = (execution: string, loadWorkflow?: boolean) => stack.retry(execution, loadWorkflow);
  const stateOf = (flow, id?: string) => stack.stateOf(flow, id);
  const statusOf = async (flow, id?: string) => (await stateOf(flow, id)).status;
  const shortLease = { options: { lease: "2s" } };
  const unsaved = { saveDataSuccessExecution: "none", saveDataErrorExecution: "none" };

  describe.concurrent("The end of an execution", () => {
    test.for([{}, unsaved])(
      "after an error the retry runs, and its success counts: %o",
      async (settings, { expect }) => {
        const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish({})));
        const flow = await stack.publish(guarded(once({ options: { details: true } }), work.node()), settings);
        await flow.send({ id: "a" });
        await flow.send({ id: "a" });
        expect(work.calls.map(({ item }) => item.onceguard.attempt)).toEqual([1, 2]);
        expect(await statusOf(flow)).toBe("done");
      },
    );

    test.for(["cancel", "time-out"])("after a %s the retry runs", async (ending, { expect }) => {
      const work = stack.work((call) => call.finish());
      const pause = node("Pause", "wait", { amount: "={{ $json.body.pause ?? 0 }}" });
      const flow = await stack.publish(
        guarded(once(), work.node(), pause),
        ending === "cancel" ? {} : { executionTimeout: 6 },
      );
      flow.fire({ id: "a", pause: 60 });
      const { execution } = await work.next();
      if (ending === "cancel") await stop(execution);
      await expect.poll(() => statusOf(flow)).toBe("failed");
      expect(verdict(await flow.send({ id: "a" }))).toBe("passed");
    });

    test("a cancel keeps the key until the sub-workflow that was running has stopped", async ({ expect }) => {
      const work = stack.work();
      const child = await stack.publish(workflow([called(), set("Parent", "{ id: $json.parent }"), work.node()]));
      const call = node("Call", "executeWorkflow", { workflowId: reference(child.id) });
      const flow = await stack.publish(guarded(once(shortLease), set("Id", "{ parent: $execution.id }"), call));
      const first = flow.send({ id: "a" });
      const running = await work.next();
      await stop(running.item.id);
      await first;
      const { expiresAt } = await stateOf(flow);
      await expect
        .poll(async () => Date.parse((await stateOf(flow)).expiresAt) - Date.parse(expiresAt))
        .toBeGreaterThan(3000);
      expect(verdict(await flow.send({ id: "a" }))).toBe("running");
      running.finish();
      await expect.poll(() => statusOf(flow)).toBe("failed");
    });

    test("an execution that is cancelled while it connects takes no key", async ({ expect, onTestFinished }) => {
      const redis = await startRedis();
      onTestFinished(redis.stop);
      const before = stack.work((call) => call.finish());
      const guard = once({}, { credentials: await stack.credentialFor(redis.url) });
      const flow = await stack.publish(
        workflow([webhook(), before.node(), guard], [guard, 1, node("Stopped", "noOp")]),
      );
      await redis.client.client("PAUSE", 3000);
      flow.fire({ id: "a" });
      const { execution } = await before.next();
      // Long enough to get from the node before to the guard.
      await sleep(500);
      await stop(execution);
      await redis.client.ping();
      await expect.poll(async () => verdict(await flow.send({ id: "a" }))).toBeOneOf(["passed", "duplicate"]);
    });

    test("an execution whose key is reset stops before its next node", async ({ expect }) => {
      const [work, later] = [stack.work(), stack.work((call) => call.finish())];
      const flow = await stack.publish(guarded(once(shortLease), work.node(), later.node("Later")));
      flow.fire({ id: "a" });
      const call = await work.next();
      await stack.guard.once.reset(["workflow", flow.id, "a"], { fence: (await stateOf(flow)).fence });
      await expect.poll(stack.log).toContain(`execution ${call.execution} is being stopped`);
      call.finish();
      await stack.n8n.reach(call.execution, "canceled");
      expect(later.calls).toEqual([]);
      expect(await statusOf(flow)).not.toBe("done");
    });

    test("an execution that cannot reach Redis stops before its next node", async ({ expect, onTestFinished }) => {
      const proxy = await startProxy(stack.redis.port);
      onTestFinished(proxy.stop);
      const [work, later] = [stack.work(), stack.work((call) => call.finish())];
      const guard = lock(shortLease, { credentials: await stack.credentialFor(proxy.url) });
      const flow = await stack.publish(guarded(guard, work.node(), later.node("Later")));
      flow.fire({});
      const call = await work.next();
      proxy.silence();
      await expect
        .poll(stack.log)
        .toMatch(new RegExp(`execution ${call.execution} is being stopped.*could not be renewed`));
      call.finish();
      await stack.n8n.reach(call.execution, "canceled");
      expect(later.calls).toEqual([]);
    });

    test("a success is recorded although the reply from Redis is lost", async ({ expect, onTestFinished }) => {
      const proxy = await startProxy(stack.redis.port);
      onTestFinished(proxy.stop);
      const work = stack.work();
      const flow = await stack.publish(
        guarded(once({}, { credentials: await stack.credentialFor(proxy.url) }), work.node()),
      );
      const first = flow.send({ id: "a" });
      const call = await work.next();
      const lost = proxy.loseNext("reply", "once.complete");
      call.finish();
      await Promise.all([lost, first]);
      expect(verdict(await flow.send({ id: "a" }))).toBe("duplicate");
    });
  });

  describe.concurrent("Retry execution", () => {
    test.for([
      ["retry", "v1"],
      ["hold", "v1"],
      ["retry", "v0"],
    ])(
      "takes the key again and marks it done (%s, execution order %s)",
      async ([onFailure, executionOrder], { expect }) => {
        const work = stack.work();
        const after = set("After", "{ id: $('Once').first().json.body.id }");
        const flow = await stack.publish(guarded(once({ onFailure }), work.node(), after), { executionOrder });
        const first = flow.send({ id: "a" });
        const failing = await work.next();
        failing.fail();
        await first;

        const retried = retry(failing.execution);
        const call = await work.next();
        expect(verdict(await flow.send({ id: "a" }))).toBe("running");
        call.finish();
        expect((await retried).status).toBe("success");
        expect(await stateOf(flow)).toMatchObject({
          status: "done",
          value: [{ id: "a" }],
          link: flow.link(call.execution),
        });
      },
    );

    test("is refused once the sender's retry has done the work", async ({ expect }) => {
      const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish()));
      const flow = await stack.publish(guarded(once({}, { onError: "continueRegularOutput" }), work.node()));
      await flow.send({ id: "a" });
      await flow.send({ id: "a" });
      let execution = work.calls[0].execution;
      for (const loadWorkflow of [true, false]) {
        ({ id: execution } = await retry(execution, loadWorkflow));
        expect((await stack.n8n.reach(execution, "error")).data.resultData.error.message).toMatch(/^Not retried/);
      }
      expect(work.calls).toHaveLength(2);
    });

    test("with the guard disabled meanwhile runs the failed node and nothing more", async ({ expect }) => {
      const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish()));
      const flow = await stack.publish(guarded(once(), work.node()));
      await flow.send({ id: "a" });
      const { nodes } = await stack.n8n.rest("GET", `/workflows/${flow.id}`);
      nodes.find(({ name }) => name === "Once").disabled = true;
      await stack.n8n.rest("PATCH", `/workflows/${flow.id}`, { nodes });
      await retry(work.calls[0].execution, true);
      expect(work.calls.map(({ item }) => item.body?.id)).toEqual(["a", "a"]);
      expect(await statusOf(flow)).toBe("failed");
    });

    test("is refused if the guard was renamed meanwhile", async ({ expect }) => {
      const work = stack.work((call) => call.fail());
      const flow = await stack.publish(guarded(once(), work.node()));
      await flow.send({ id: "a" });
      const { nodes, connections } = await stack.n8n.rest("GET", `/workflows/${flow.id}`);
      const renamed = JSON.stringify({ nodes, connections }).replaceAll('"Once"', '"Other"');
      await stack.n8n.rest("PATCH", `/workflows/${flow.id}`, JSON.parse(renamed));
      const { id } = await retry(work.calls[0].execution, true);
      expect((await stack.n8n.reach(id, "error")).data.resultData.error.message).toMatch(/renamed/);
      expect(work.calls).toHaveLength(1);
    });

    test("does not run beside the holder of a lock", async ({ expect }) => {
      const work = stack.work();
      const flow = await stack.publish(guarded(lock(), work.node()));
      const first = flow.send();
      (await work.next()).fail();
      await first;
      const second = flow.send();
      const holder = await work.next();
      expect((await retry(work.calls[0].execution)).status).toBe("error");
      holder.finish();
      await second;
      const retried = retry(work.calls[0].execution);
      const call = await work.next();
      expect(verdict(await flow.send())).toBe("busy");
      call.finish();
      expect((await retried).status).toBe("success");
    });
  });

  describe.concurrent("A long Wait", () => {
    /** Starts an execution, and resolves when it has parked and holds its key with no renewals. */
    async function parked(guard, after, settings?: object) {
      const before = stack.work((call) => call.finish());
      const flow = await stack.publish(
        workflow([webhook({ responseMode: "onReceived" }), guard, before.node("Before"), ...after]),
        settings,
      );
      await flow.send({ id: "a" });
      const { execution } = await before.next();
      await stack.n8n.until("a long lease", async () => Date.parse((await stateOf(flow)).expiresAt) > Date.now() + 1e9);
      return { flow, execution, before };
    }

    test.for([{}, unsaved])("keeps the key through two Waits, then marks it done: %o", async (settings, { expect }) => {
      const between = stack.work((call) => call.finish());
      const steps = [longWait(), between.node(), longWait("Again"), set("Last", "{ last: true }")];
      const { flow, execution, before } = await parked(once(shortLease), steps, settings);
      await stack.resume(execution);
      await between.next();
      await stack.n8n.reach(execution, "waiting");
      expect(await statusOf(flow)).toBe("running");
      await stack.resume(execution);
      await expect.poll(() => stateOf(flow)).toMatchObject({ status: "done", value: [{ last: true }] });
      expect(before.calls).toHaveLength(1);
    });

    test.for(["error", "cancel"])("settles the key after a later %s", async (ending, { expect }) => {
      const steps = [longWait(), node("Fail", "stopAndError", { errorMessage: "x" })];
      const { flow, execution } = await parked(once({ onFailure: "hold" }), steps);
      await (ending === "error" ? stack.resume(execution) : stop(execution));
      await expect.poll(() => statusOf(flow)).toBe("held");
    });

    test("is followed by a guarded Retry, if the execution then fails", async ({ expect }) => {
      const work = stack.work();
      const { flow, execution } = await parked(once(), [longWait(), work.node()]);
      await stack.resume(execution);
      (await work.next()).fail();
      await stack.n8n.reach(execution, "error");
      const retried = retry(execution);
      const call = await work.next();
      expect(await stateOf(flow)).toMatchObject({ status: "running", link: flow.link(call.execution) });
      call.finish();
      await retried;
      expect(await statusOf(flow)).toBe("done");
      expect((await retry(execution)).status).toBe("error");
      expect(work.calls).toHaveLength(2);
    });

    test("does not resume if the key was reset meanwhile", async ({ expect }) => {
      const work = stack.work((call) => call.finish());
      const { flow, execution } = await parked(once(), [longWait(), work.node()]);
      await stack.guard.once.reset(["workflow", flow.id, "a"], { fence: (await stateOf(flow)).fence });
      await stack.resume(execution);
      expect((await stack.n8n.reach(execution, "error")).data.resultData.error.message).toMatch(/^Not resumed/);
      expect(work.calls).toEqual([]);
    });

    test("leaves the rest of the execution as it would be without the guard", async ({ expect }) => {
      const [guard, merge] = [once(), node("Merge", "merge")];
      const flow = await stack.publish(
        workflow(
          [
            webhook({ responseMode: "onReceived" }),
            guard,
            longWait(),
            merge,
            set("Last", "{ n: $('Once').all().length }"),
          ],
          [guard, 1, node("Unused", "noOp"), { input: 1 }, merge],
        ),
      );
      await flow.send({ id: "a" });
      const { id } = await flow.first();
      await stack.resume(id);
      const execution = await stack.n8n.reach(id, "success", "error");
      expect(outputOf(execution, "Last")).toEqual([{ n: 1 }]);
      expect(execution.data.resultData.lastNodeExecuted).toBe("Last");
      expect(execution.data.resultData.runData.Once).toHaveLength(1);
      await expect.poll(() => statusOf(flow)).toBe("done");
    });

    test.for([1, 2])("in a guarded sub-workflow is followed to its end (%i items)", async (count, { expect }) => {
      const work = stack.work((call) => call.finish());
      const child = await stack.publish(workflow([called(), work.node(), longWait(), set("Last", "{ last: true }")]));
      const guard = onceEach({ operation: "subWorkflow", workflowId: reference(child.id), ...shortLease });
      const flow = await stack.publish(workflow([webhook({ responseMode: "onReceived" }), split(), guard]));
      await flow.send(withIds(...["a", "b"].slice(0, count)));
      const { execution } = await work.next();
      const { id } = await flow.first();
      await stack.n8n.reach(id, count === 1 ? "waiting" : "error");
      expect(await statusOf(flow)).toBe("running");
      await stack.resume(execution);
      await expect.poll(() => stateOf(flow)).toMatchObject({ status: "done", value: [{ last: true }] });
      if (count === 1) expect(outputOf(await stack.n8n.reach(id, "success"), "Once")).toEqual([{ last: true }]);
      else expect(await statusOf(flow, "b")).toBe("free");
    });
  });

  test("a node that blocks n8n for several leases does not lose the key", async ({ expect }) => {
    const spin = set("Spin", "(() => { const end = Date.now() + 1000; while (Date.now() < end); return {} })()");
    const flow = await stack.publish(workflow([webhook(), once(shortLease), split(), spin]));
    let answer: Awaited<ReturnType<typeof flow.send>> | undefined;
    const sending = flow.send({ id: "a", ...withIds(...times(6, (i) => i)) }).then((got) => (answer = got));
    const seen = new Set();
    await stack.n8n.until("the answer", async () => seen.add(await statusOf(flow)) && answer);
    expect((await sending).status).toBe(200);
    expect([...seen]).toContain("running");
    expect([...seen]).not.toContain("crashed");
    expect(await statusOf(flow)).toBe("done");
  });
}

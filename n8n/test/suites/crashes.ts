// One SIGKILL for all of these, since n8n takes a while to start again.
import { beforeAll, describe, test } from "vitest";
import { guarded, lock, once, verdict } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { longWait, node, ours, webhook, workflow } from "../support/workflow.js";
import { every } from "./schedule.js";

export function crashes(stack: Stack) {
  const options = { lease: "3s" };

  /** A published workflow whose first execution is stalled in its work. Later ones run through. */
  async function stalled(build: (work) => object, start: (flow) => unknown = (flow) => flow.fire({ id: "a" })) {
    const work = stack.work((call) => work.calls.length > 1 && call.finish());
    const flow = await stack.publish(build(work.node()));
    await start(flow);
    return { flow, work, first: await work.next() };
  }

  async function parked(guard) {
    const work = stack.work((call) => call.finish());
    const end = node("End", "code", { jsCode: "if ($input.first().json.body.fail) throw new Error('x'); return []" });
    const start = guard.name === "Tick" ? [] : [webhook({ responseMode: "onReceived" })];
    const flow = await stack.publish(workflow([...start, guard, work.node(), longWait(), end]));
    if (flow.address) await flow.send({ id: "a" });
    const { execution } = await work.next();
    await stack.n8n.until("a long lease", async () => {
      for await (const { holders } of stack.guard.leases()) {
        if (
          holders.some(
            ({ link, expiresAt }) => link === flow.link(execution) && Date.parse(expiresAt) > Date.now() + 1e9,
          )
        )
          return true;
      }
    });
    return { flow, work, execution };
  }

  /** Stalled on its second round through a Wait. */
  async function resumed() {
    const work = stack.work((call) => work.calls.length !== 2 && call.finish());
    const step = work.node();
    const flow = await stack.publish(
      workflow([webhook({ responseMode: "onReceived" }), once({ options }), step, longWait(), step]),
    );
    await flow.send({ id: "a" });
    await stack.resume((await work.next()).execution);
    return { flow, work, first: await work.next() };
  }

  describe.concurrent("After SIGKILL of the processes that run executions", () => {
    let before: Record<string, Awaited<ReturnType<typeof stalled> & ReturnType<typeof parked>>>;
    beforeAll(async () => {
      const worker = ours("Next", "redisMessagingTrigger", { source: "list", list: "crash", options });
      const cases = Object.entries({
        retry: stalled((work) => guarded(once({ options }), work)),
        hold: stalled((work) => guarded(once({ options, onFailure: "hold" }), work)),
        progress: stalled((work) => ({
          ...guarded(once({ options }), work),
          settings: { saveExecutionProgress: true },
        })),
        lock: stalled((work) => guarded(lock({ options, whenBusy: "wait" }), work)),
        schedule: stalled(
          (work) => workflow([every("1s", options), work]),
          () => {},
        ),
        list: stalled(
          (work) => workflow([worker, work]),
          () => stack.redis.client.lpush("crash", "job"),
        ),
        waitThenSucceed: parked(once({ options })),
        waitThenCrash: resumed(),
        waitThenFail: parked(once({ options })),
        waitThenCancel: parked(once({ options })),
        lockThenFail: parked(lock({ options })),
        scheduleThenFail: parked(every("1s", options)),
      });
      before = Object.fromEntries(await Promise.all(cases.map(async ([name, ready]) => [name, await ready])));
      await stack.crashExecutors();
      await Promise.all(Object.values(before).map(({ flow }) => flow.address && stack.listening(flow.address)));
    });

    test("the sender's retry runs", async ({ expect }) => {
      await expect.poll(async () => verdict(await before.retry.flow.send({ id: "a" }))).toBe("passed");
      expect(before.retry.work.calls).toHaveLength(2);
    });

    test("Retry of an execution that saved its progress meets the guard", async ({ expect }) => {
      const { flow, work, first } = before.progress;
      await expect.poll(async () => verdict(await flow.send({ id: "a" }))).toBe("passed");
      await stack.n8n.reach(first.execution, "crashed", "error");
      const { id } = await stack.retry(first.execution);
      expect((await stack.n8n.reach(id, "error", "success")).data.resultData.error?.message).toMatch(/^Not retried/);
      expect(work.calls).toHaveLength(2);
    });

    test("a key that is to be held waits for a person", async ({ expect }) => {
      await expect.poll(async () => verdict(await before.hold.flow.send({ id: "a" }))).toBe("held");
      expect(before.hold.work.calls).toHaveLength(1);
    });

    test("a lock comes free", async ({ expect }) => {
      expect(verdict(await before.lock.flow.send())).toBe("passed");
    });

    test("a schedule goes on by itself", async ({ expect }) => {
      expect((await before.schedule.work.next()).item.attempt).toBe(2);
      await before.schedule.flow.deactivate();
    });

    test("a list value is delivered again", async ({ expect }) => {
      expect((await before.list.work.next()).item).toMatchObject({ value: "job", attempt: 2 });
    });

    test("an execution at a long Wait still has its key, and marks it done", async ({ expect }) => {
      const { flow, execution } = before.waitThenSucceed;
      const status = async () => (await stack.stateOf(flow)).status;
      expect(await status()).toBe("running");
      await stack.resume(execution);
      await expect.poll(status).toBe("done");
    });

    test("one that was killed after its Wait gives up its key", async ({ expect }) => {
      await expect.poll(async () => (await stack.stateOf(before.waitThenCrash.flow)).status).toBe("crashed");
    });

    test("one that is cancelled at its Wait makes way for the next", async ({ expect }) => {
      const { flow, work, execution } = before.waitThenCancel;
      await stack.n8n.api("POST", `/executions/${execution}/stop`);
      await flow.send({ id: "a" });
      expect((await work.next()).execution).not.toBe(execution);
    });

    test.for(["waitThenFail", "lockThenFail", "scheduleThenFail"])(
      "one that fails after its Wait makes way for the next: %s",
      async (name, { expect }) => {
        const { flow, work, execution } = before[name];
        await stack.resume(execution, { fail: true });
        await stack.n8n.reach(execution, "error");
        if (flow.address) await flow.send({ id: "a" });
        expect((await work.next()).execution).not.toBe(execution);
        await flow.deactivate();
      },
    );
  });

  test.runIf(stack.mode === "queue")(
    "a schedule does not overlap a run that outlives the main process",
    async ({ expect }) => {
      const { flow, work, first } = await stalled(
        (work) => workflow([every("500ms", options), work]),
        () => {},
      );
      await stack.crashMain();
      const skipped = async () => (await stack.guard.schedule.inspect(`workflow/${flow.id}/main`)).skipped;
      const atRestart = await skipped();
      await expect.poll(skipped).toBeGreaterThan(atRestart + 8);
      expect(work.calls).toHaveLength(1);
      first.finish();
      expect((await work.next()).item.attempt).toBe(1);
    },
  );
}

import { describe, test } from "vitest";
import { outputOf } from "../support/api.js";
import { manual, times, withIds } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { longWait, ours, shipped, split, webhook, workflow } from "../support/workflow.js";

export function messaging(stack: Stack) {
  const act = (operation: string, parameters: object) =>
    ours(operation, "redisMessaging", { operation, ...parameters });
  const on = (source: string, parameters: object) => ours("On", "redisMessagingTrigger", { source, ...parameters });
  const idle = { waiting: 0, inFlight: 0, retrying: 0, dead: 0 };
  const exact = [" padded\r\n", '{"id": 820982911946154509}', "", "=1+1 {{ 2 }}", "žluťoučký 🐎"];

  describe.concurrent("Redis Messaging", () => {
    test("push and pop keep values exact and in order, across lists", async ({ expect }) => {
      const push = act("push", { list: "={{ $json.list }}", send: "text", text: "={{ $json.text }}" });
      const pusher = await stack.publish(workflow([webhook(), split(), push]));
      const items = [...exact.map((text) => ({ list: "exact", text })), { list: "other", text: { a: 1 } }];
      expect((await pusher.send({ items })).body.map(({ listLength }) => listLength)).toEqual([5, 5, 5, 5, 5, 1]);
      expect(await stack.redis.client.lrange("other", 0, -1)).toEqual(['{"a":1}']);

      const popper = await stack.save(
        workflow([manual(), act("pop", { list: "exact", max: 9, options: { parseJson: true } })]),
      );
      const popped = outputOf(await popper.test("Start"), "pop");
      expect(popped.map(({ value }) => value)).toEqual(exact);
      expect(popped.map(({ data }) => data)).toEqual([null, { id: "820982911946154509" }, null, null, null]);
      expect(outputOf(await popper.test("Start"), "pop")).toEqual([]);
    });

    test("a bad first row fails the node before anything is sent, and a later one fails alone", async ({ expect }) => {
      const push = act("push", { list: "rows", send: "text", text: "={{ $json.id }}" });
      const flow = await stack.publish(workflow([webhook(), split(), push]));
      expect((await flow.send(withIds(null, "a"))).status).toBe(500);
      expect((await flow.send(withIds("b", null, "c"))).body.map(({ isSuccess }) => isSuccess)).toEqual([
        true,
        false,
        true,
      ]);
      expect(await stack.redis.client.lrange("rows", 0, -1)).toEqual(["c", "b"]);
    });

    test("each published message starts one execution, in order", async ({ expect }) => {
      const work = stack.work((call) => call.finish());
      await stack.publish(workflow([on("channel", { channel: "news.*", options: { pattern: true } }), work.node()]));
      const flow = await stack.publish(workflow([webhook(), split(), act("publish", { channel: "news.eu" })]));
      expect((await flow.send(withIds(1, 2, 3))).body).toMatchObject(times(3, () => ({ subscriberCount: 1 })));
      await expect
        .poll(() => work.calls.map(({ item }) => item))
        .toEqual([1, 2, 3].map((id) => ({ message: `{"id":${id}}`, channel: "news.eu" })));
    });

    test("the shipped list worker bounds executions, and acknowledges a value only on success", async ({ expect }) => {
      const work = stack.work();
      const flow = await stack.publish(shipped("list-worker", work.node("Your Work")));
      const jobs = stack.guard.list("jobs");
      await flow.test("Add a Sample Job");
      const sample = await work.next();
      expect(sample.item).toMatchObject({ data: { task: "sample" }, attempt: 1 });
      await stack.redis.client.lpush("jobs", ...times(5, String));
      const running = [await work.next(), await work.next()];
      expect(await jobs.depth()).toEqual({ ...idle, inFlight: 3, waiting: 3 });

      sample.fail();
      for (const call of running) call.finish();
      for (let left = 4; left > 0; left--) (await work.next()).finish();
      await expect.poll(jobs.depth).toEqual(idle);
      expect(work.calls.map(({ item }) => `${item.value} ${item.attempt}`).sort()).toEqual(
        [...times(5, (n) => `${n} 1`), `${sample.item.value} 1`, `${sample.item.value} 2`].sort(),
      );
    });

    test("a value that always fails becomes a dead letter, which can be read and requeued", async ({ expect }) => {
      const work = stack.work((call) => (work.calls.length <= 2 ? call.fail() : call.finish()));
      const trigger = on("list", { list: "poison", options: { maxAttempts: 2, backoff: "100ms" } });
      const repair = ["deadLetters", "requeue"].map((operation) => act(operation, { list: "poison" }));
      const flow = await stack.publish(workflow([trigger, work.node()], [manual(), ...repair]));
      await stack.redis.client.lpush("poison", "x");
      await expect.poll(stack.guard.list("poison").depth).toEqual({ ...idle, dead: 1 });
      expect(outputOf(await flow.test("Start"), "deadLetters")).toMatchObject([
        { value: "x", attempts: 2, error: expect.stringContaining("service") },
      ]);
      await expect.poll(stack.guard.list("poison").depth).toEqual(idle);
      expect(work.calls).toHaveLength(3);
    });

    test("a value is acknowledged after a long Wait, though its workflow was deactivated meanwhile", async ({
      expect,
    }) => {
      const work = stack.work();
      const flow = await stack.publish(workflow([on("list", { list: "slow" }), work.node(), longWait()]));
      await stack.redis.client.lpush("slow", "a", "b");
      const call = await work.next();
      await flow.deactivate();
      call.finish();
      await stack.n8n.reach(call.execution, "waiting");
      expect(await stack.guard.list("slow").depth()).toEqual({ ...idle, inFlight: 1, waiting: 1 });
      await stack.resume(call.execution);
      await expect.poll(stack.guard.list("slow").depth).toEqual({ ...idle, waiting: 1 });
    });

    test("the list trigger goes on once a value's lease has ended, without word from n8n", async ({ expect }) => {
      const work = stack.work();
      const jobs = stack.guard.list("unreported");
      await stack.publish(workflow([on("list", { list: "unreported", options: { lease: "3s" } }), work.node()]));
      await jobs.push(["a", "b"]);
      // To the trigger, an execution that stands still is like one whose end n8n has missed.
      const stalled = await work.next();
      const [start] = (await stack.n8n.execution(stalled.execution)).data.executionData.nodeExecutionStack;
      await jobs.complete(start.data.main[0][0].onceguardTicket.token);
      const next = await work.next();
      expect(next.item).toMatchObject({ value: "b", attempt: 1 });
      for (const call of [stalled, next]) call.finish();
      await expect.poll(jobs.depth).toEqual(idle);
    });

    test("a trigger on a key that is no list is refused when the workflow is published", async ({ expect }) => {
      await stack.redis.client.set("not-a-list", "x");
      const flow = await stack.publish(workflow([on("list", { list: "not-a-list" })]));
      const status = await stack.n8n.rest("GET", `/workflows/${flow.id}/publication-status`);
      expect(JSON.stringify(status)).toMatch(/"failed".*type/i);
      await flow.deactivate();
    });

    test("a test run of a trigger takes nothing away", async ({ expect }) => {
      await stack.redis.client.lpush("sample", "a", "b");
      const list = await stack.save(workflow([on("list", { list: "sample" })]));
      expect(outputOf(await list.test("On"), "On")).toMatchObject([{ value: "a" }]);
      expect(await stack.redis.client.llen("sample")).toBe(2);

      const channel = await stack.save(workflow([on("channel", { channel: "sample" })]));
      const listening = channel.test("On");
      await stack.n8n.until("a subscriber", async () => (await stack.redis.client.pubsub("NUMSUB", "sample"))[1]);
      await stack.redis.client.publish("sample", "hi");
      expect(outputOf(await listening, "On")).toEqual([{ message: "hi", channel: "sample" }]);

      await stack.guard.once("sample", () => {});
      const audit = await stack.save(workflow([on("audit", { options: { prefix: "sample", action: "once" } })]));
      expect(outputOf(await audit.test("On"), "On")).toMatchObject([{ action: "once.complete", key: "sample" }]);
    });

    test("the shipped audit listener imports, and loses no record to a failure or to being off", async ({ expect }) => {
      const asShipped = await stack.save(shipped("tracker-audit-to-sheets"));
      const { nodes } = await stack.n8n.api("GET", `/workflows/${asShipped.id}`);
      expect(nodes.map(({ type }) => type)).toContain("n8n-nodes-base.googleSheets");

      const rows = [];
      const sheet = stack.work((call) => {
        if (sheet.calls.length === 1) return call.fail();
        if (call.item.keyPrefix === "sheet") rows.push(call.item);
        call.finish();
      });
      const definition = shipped("tracker-audit-to-sheets", sheet.node("Append to Sheet"));
      definition.nodes.find(({ name }) => name === "Tracker Events").parameters.options.prefix = "sheet:";
      const flow = await stack.publish(definition);
      const track = (action: string) =>
        stack.guard.track({ action, keyPrefix: "sheet", itemId: 7, keySuffix: "in_progress" });
      await track("add");
      await flow.ended(2);
      await flow.deactivate();
      await track("check");
      await flow.activate();
      await expect
        .poll(() => rows)
        .toMatchObject([
          { utilityName: "ItemTracker", fullKey: "sheet:7:in_progress", status: "In_Progress_Marked" },
          { status: "Item_Found", result: { isMember: true }, eventId: expect.any(String) },
        ]);
    });
  });
}

import { describe, test } from "vitest";
import { outputOf } from "../support/api.js";
import { guarded, manual, once, onceEach, times, verdict, withIds } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { called, node, oneByOne, ours, reference, set, split, webhook, workflow } from "../support/workflow.js";

export function runOnce(stack: Stack) {
  const instant = () => stack.work((call) => call.finish());

  describe.concurrent("Run Once", () => {
    test("a duplicate says why, and carries the result and the link of the first run", async ({ expect }) => {
      const work = stack.work();
      const flow = await stack.publish(guarded(once(), work.node()));
      const first = flow.send({ id: "a" });
      const call = await work.next();
      const link = flow.link(call.execution);
      expect(call.item).not.toHaveProperty("onceguard");
      expect((await flow.send({ id: "a" })).body[0].onceguard).toMatchObject({ status: "running", key: "a", link });

      call.finish({ invoice: 7 });
      await first;
      expect((await flow.send({ id: "a" })).body[0]).toMatchObject({
        body: { id: "a" },
        onceguard: { status: "duplicate", result: [{ invoice: 7 }], link },
      });
      expect(work.calls).toHaveLength(1);
    });

    test("each item of a batch gets its own verdict, pairing and result", async ({ expect }) => {
      const guard = onceEach();
      const flow = await stack.publish(
        workflow(
          [webhook(), split(), guard, set("Work", "{ made: $('Split').item.json.id }")],
          [guard, 1, set("Stopped", "{ from: $('Split').item.json.id, ...$json.onceguard }")],
        ),
      );
      await flow.send(withIds("a", "b", "a"));
      await flow.send(withIds("c", "b", "a"));
      const [first, second] = await flow.ended(2);
      expect(outputOf(first, "Work")).toEqual([{ made: "a" }, { made: "b" }]);
      expect(outputOf(first, "Stopped")).toMatchObject([{ from: "a", status: "running" }]);
      expect(outputOf(second, "Work")).toEqual([{ made: "c" }]);
      expect(outputOf(second, "Stopped")).toMatchObject([
        { from: "b", status: "duplicate", result: [{ made: "b" }] },
        { from: "a", status: "duplicate", result: [{ made: "a" }] },
      ]);
    });

    test("a missing or damaged id is an error, never a duplicate", async ({ expect }) => {
      const work = instant();
      for (const key of ["={{ $json.body.id }}", "=order-{{ $json.body.id }}"]) {
        const flow = await stack.publish(guarded(once({ key }), work.node()));
        for (const id of [undefined, null, "", {}, 2 ** 60]) expect((await flow.send({ id })).status).toBe(500);
        expect((await flow.ended(5))[0].data.resultData.error.message).toMatch(/field missing/);
        for (const id of ["820982911946154508", "820982911946154509", 0]) {
          expect(verdict(await flow.send({ id }))).toBe("passed");
        }
      }
    });

    test("a key is the text that n8n makes of its expression", async ({ expect }) => {
      const items = [
        { a: "x", b: 1.5 },
        { a: "{{ 1 }}", b: 0 },
        { a: " y ", b: true },
      ];
      for (const key of ["={{ $json.a }}", "= k-{{ $json.a }}{{$json.b}} ", "={ {{ $json.b }}\\ {{ $json.a }}"]) {
        const theirs = node("Theirs", "set", {
          assignments: { assignments: [{ name: "key", type: "string", value: key }] },
          includeOtherFields: true,
        });
        const flow = await stack.publish(
          workflow([webhook(), split(), theirs, once({ key, options: { details: true } })]),
        );
        const { body } = await flow.send({ items });
        expect(body).toHaveLength(3);
        expect(body.map(({ onceguard }) => onceguard.key)).toEqual(body.map((item) => item.key));
      }
    });

    test("one bad item fails the node and leaves the other keys free, even with Hold", async ({ expect }) => {
      const flow = await stack.publish(workflow([webhook(), split(), onceEach({ onFailure: "hold" })]));
      expect((await flow.send(withIds("a", null))).status).toBe(500);
      expect((await flow.send(withIds("a"))).body).toEqual([{ id: "a" }]);
    });

    test("keys from chosen fields and from the whole item ignore order and see files", async ({ expect }) => {
      const byFields = await stack.publish(
        guarded(once({ keyFrom: "fields", fields: "body.a, body['b']", keepContent: "1h" })),
      );
      const bodies = [{ a: "x-y", b: "z" }, { a: "x", b: "y-z" }, { b: "z", a: "x-y", c: 1 }, { a: "x" }];
      const verdicts = [];
      for (const body of bodies) verdicts.push(verdict(await byFields.send(body)));
      expect(verdicts).toEqual(["passed", "passed", "duplicate", 500]);

      const whole = once({ keyFrom: "item", keepContent: "1h" });
      const toFile = node(
        "File",
        "convertToFile",
        { operation: "toText", sourceProperty: "text" },
        { typeVersion: 1.1 },
      );
      const byItem = await stack.publish(workflow([webhook(), split(), whole]));
      const items = [{ a: 1, b: { c: 2, d: 3 } }, { b: { d: 3, c: 2 }, a: 1 }, { a: 2 }];
      expect((await byItem.send({ items })).body).toEqual([items[0], items[2]]);
      const byFile = await stack.publish(workflow([webhook(), split(), toFile, whole]));
      expect((await byFile.send({ items: ["a", "b", "a"].map((text) => ({ text })) })).body).toHaveLength(2);
    });

    test("keys that would merge different events are refused", async ({ expect }) => {
      const joined = await stack.publish(guarded(once({ key: '={{ "order-" + $json.body.id }}' })));
      const bodies = [{}, { id: null }, { id: {} }, { id: "nullable" }];
      const verdicts = (flow, all: object[]) => Promise.all(all.map(async (body) => verdict(await flow.send(body))));
      expect.soft(await verdicts(joined, bodies)).toEqual([500, 500, 500, "passed"]);

      const byBody = await stack.publish(guarded(once({ keyFrom: "fields", fields: "body", keepContent: "1h" })));
      const rounded = { order: { id: 2 ** 60 } };
      expect.soft(await verdicts(byBody, [{}, rounded, { price: 0.1 }])).toEqual([500, 500, "passed"]);
      const byItem = await stack.publish(guarded(once({ keyFrom: "item", keepContent: "1h" })));
      expect(verdict(await byItem.send(rounded))).toBe(500);
    });

    test("it does not run until the failure choice, and a time for content keys, are given", async ({ expect }) => {
      for (const missing of [{ onFailure: undefined }, { keyFrom: "item" }]) {
        const flow = await stack.save(workflow([manual(), once({ key: "a", ...missing })]));
        const execution = await flow.test("Start");
        expect(execution.data.resultData.error.message).toMatch(/issues|required/);
      }
    });

    test("with On Error: Continue, an item that could not be checked never reaches the work", async ({ expect }) => {
      const credentials = await stack.credentialFor(`redis://nobody:wrong-secret@127.0.0.1:${stack.redis.port}`);
      const work = instant();
      for (const [onError, output] of [
        ["continueRegularOutput", 1],
        ["continueErrorOutput", 2],
      ] as const) {
        const flow = await stack.publish(guarded(once({}, { credentials, onError }), work.node()));
        await flow.send({ id: "a" });
        const [execution] = await flow.ended(1);
        expect(outputOf(execution, "Once", output)[0].error).toMatch(/password/i);
        expect(JSON.stringify(execution)).not.toContain("wrong-secret");
      }
      expect(work.calls).toEqual([]);
    });

    test("node settings that would defeat the guard do not", async ({ expect }) => {
      const work = instant();
      const always = await stack.publish(
        guarded(once({}, { alwaysOutputData: true, onError: "continueRegularOutput" }), work.node()),
      );
      expect((await always.send({ id: "a" })).status).toBe(500);
      expect(work.calls).toEqual([]);

      const retrying = onceEach({}, { retryOnFail: true, maxTries: 2, waitBetweenTries: 1 });
      const flow = await stack.publish(workflow([webhook(), split(), retrying, work.node()]));
      await flow.send({ items: [{ id: "a", error: "part of the event" }] });
      expect(work.calls).toHaveLength(1);
    });

    test("a workflow's keys are its own unless shared by name", async ({ expect }) => {
      const verdicts = [];
      for (const options of [{}, {}, { sharedName: "orders" }, { sharedName: "orders" }]) {
        const flow = await stack.publish(guarded(once({ options })));
        verdicts.push(verdict(await flow.send({ id: "shared" })));
      }
      expect(verdicts).toEqual(["passed", "passed", "passed", "duplicate"]);
    });

    test("a test run uses up no production key, also inside a sub-workflow", async ({ expect }) => {
      const work = instant();
      const child = await stack.publish(workflow([called(), once({ key: "a" }), work.node()]));
      const call = node("Call", "executeWorkflow", { workflowId: reference(child.id) });
      const guard = once({ key: "b" });
      const flow = await stack.publish(workflow([webhook(), guard, call], [manual(), guard]));
      expect((await flow.test("Start")).status).toBe("success");
      expect(outputOf(await flow.test("Start"), "Once", 1)).toMatchObject([{ onceguard: { status: "duplicate" } }]);
      expect(work.calls).toHaveLength(1);
      await flow.send();
      expect(work.calls).toHaveLength(2);
    });

    test("Execute step marks a key done only if it has run all the work", async ({ expect }) => {
      const guard = once({ key: "a", options: { productionKeysInTests: true } });
      const [first, last, stopped] = ["First", "Last", "Stopped"].map((name) => node(name, "noOp"));
      const flow = await stack.save(workflow([manual(), guard, first, last], [guard, 1, stopped]));
      const statuses = [];
      for (const step of ["Once", "First", "Last"]) {
        await flow.test("Start", step);
        statuses.push((await stack.stateOf(flow)).status);
      }
      expect(statuses).toEqual(["failed", "failed", "done"]);
    });

    test("Execute step inside a loop leaves out the work after the step", async ({ expect }) => {
      const [loop, guard] = [oneByOne(), once({ key: "a", options: { productionKeysInTests: true } })];
      const [first, last] = ["First", "Last"].map((name) => node(name, "noOp"));
      const flow = await stack.save(workflow([manual(), loop, 1, guard, first, last, loop]));
      expect(outputOf(await flow.test("Start", "First"), "Last")).toEqual([]);
      expect((await stack.stateOf(flow)).status).toBe("failed");
    });

    test("in a loop, items marked done or failed keep that mark whatever the execution does", async ({ expect }) => {
      let broken = true;
      const work = stack.work((call) => (broken && ["b", "d"].includes(call.item.id) ? call.fail() : call.finish()));
      const loop = oneByOne();
      const step = { ...work.node(), onError: "continueErrorOutput" };
      const failed = ours("Failed", "runOnce", { operation: "markFailed" });
      const stop = node("Stop", "code", {
        jsCode: "if ($input.first().json.id === 'd') throw new Error('x'); return $input.all()",
      });
      const flow = await stack.publish(
        workflow(
          [webhook(), split(), onceEach(), loop, 1, step, ours("Done", "runOnce", { operation: "markDone" }), loop],
          [step, 1, failed, stop, loop],
        ),
      );
      expect((await flow.send(withIds(..."abcde"))).status).toBe(500);
      broken = false;
      await flow.send(withIds(..."abcde"));
      expect(work.calls.map(({ item }) => item.id).join("")).toBe("abcd" + "bde");
      expect(outputOf((await flow.ended(2))[1], "Once", 1)[1].onceguard.result).toEqual([{ id: "c" }]);
    });

    test("an item that n8n cannot trace is marked by its key", async ({ expect }) => {
      const merge = node("Merge", "aggregate", { aggregate: "aggregateAllItemData" });
      const fail = node("Fail", "stopAndError", { errorMessage: "x" });
      const build = (options: object) =>
        workflow([
          webhook(),
          split(),
          onceEach(),
          merge,
          ours("Done", "runOnce", { operation: "markDone", options }),
          fail,
        ]);
      const untraced = await stack.publish(build({}));
      await untraced.send(withIds("a", "b"));
      expect((await untraced.ended(1))[0].data.resultData.error.message).toMatch(/cannot be traced/);

      const flow = await stack.publish(build({ key: "={{ $json.data[0].id }}" }));
      await flow.send(withIds("a", "b"));
      await flow.send(withIds("a", "b"));
      expect(outputOf((await flow.ended(2))[1], "Once")).toEqual([{ id: "b" }]);
    });

    test("a sub-workflow runs once per item, and its output is replayed", async ({ expect }) => {
      let broken = true;
      const work = stack.work((call) =>
        broken && call.item.id === "b" ? call.fail() : call.finish({ made: call.item.id }),
      );
      const child = await stack.publish(workflow([called(), work.node()]));
      const guard = onceEach({ operation: "subWorkflow", workflowId: reference(child.id) });
      const flow = await stack.publish(workflow([webhook(), split(), guard]));
      expect((await flow.send(withIds(..."abc"))).status).toBe(500);
      broken = false;
      await flow.send(withIds(..."abc"));
      const [, second] = await flow.ended(2);
      expect(outputOf(second, "Once")).toEqual([{ made: "b" }, { made: "c" }]);
      expect(outputOf(second, "Once", 1)).toMatchObject([{ id: "a", onceguard: { result: [{ made: "a" }] } }]);
      expect(work.calls.map(({ item }) => item.id).join("")).toBe("abbc");
    });

    test("with Hold, a sub-workflow that failed is held, and one that never started is not", async ({ expect }) => {
      const child = await stack.save(workflow([called(), node("Fail", "stopAndError", { errorMessage: "x" })]));
      const workflowId = reference("={{ $json.body.child }}");
      const flow = await stack.publish(guarded(once({ operation: "subWorkflow", workflowId, onFailure: "hold" })));
      const send = async () => verdict(await flow.send({ id: "a", child: child.id }));
      expect([await send(), await send()]).toEqual([500, 500]);
      await child.activate();
      expect([await send(), await send()]).toEqual([500, "held"]);
    });

    test("a held sub-workflow fails its caller despite Retry On Fail, and Retry runs it", async ({ expect }) => {
      const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish()));
      const child = await stack.publish(workflow([called(), work.node()]));
      const guard = once(
        { operation: "subWorkflow", workflowId: reference(child.id), onFailure: "hold" },
        { retryOnFail: true, maxTries: 2, waitBetweenTries: 1 },
      );
      const flow = await stack.publish(guarded(guard));
      expect(verdict(await flow.send({ id: "a" }))).toBe(500);
      const [failed] = await flow.ended(1);
      expect(verdict(await flow.send({ id: "a" }))).toBe("held");
      expect(work.calls).toHaveLength(1);
      await stack.retry(failed.id);
      expect(verdict(await flow.send({ id: "a" }))).toBe("duplicate");
      expect(work.calls).toHaveLength(2);
    });

    test("a held key waits for a person, who resets it from the editor", async ({ expect }) => {
      const work = stack.work((call) => (work.calls.length === 1 ? call.fail() : call.finish()));
      const guard = once({ onFailure: "hold" });
      const operate = (operation: string) => ours(operation, "runOnce", { operation, key: "a" });
      const flow = await stack.publish(
        workflow(
          [webhook(), guard, work.node()],
          [guard, 1, node("Stopped", "noOp")],
          [manual(), operate("inspect"), operate("reset")],
        ),
      );
      expect(outputOf(await flow.test("Start"), "reset")).toMatchObject([{ status: "absent" }]);
      expect(verdict(await flow.send({ id: "a" }))).toBe(500);
      expect(verdict(await flow.send({ id: "a" }))).toBe("held");
      const execution = await flow.test("Start");
      expect(outputOf(execution, "inspect")).toMatchObject([
        { status: "held", link: flow.link(work.calls[0].execution) },
      ]);
      expect(verdict(await flow.send({ id: "a" }))).toBe("passed");
    });

    test("5,000 items are claimed and completed in one execution", async ({ expect }) => {
      const flow = await stack.publish(workflow([webhook(), split(), onceEach()]), {
        saveDataSuccessExecution: "none",
      });
      expect((await flow.send(withIds(...times(5000, (i) => i)))).body).toHaveLength(5000);
      expect((await flow.send(withIds(...times(5001, (i) => i)))).body).toEqual([{ id: 5000 }]);
    });
  });
}

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../support/cli.js";
import { useRedis } from "../support/guard.js";
import { freePort } from "../support/redis.js";
import { SOON, serve, startTarget } from "../support/service.js";

const redis = useRedis();
const start = async (settings = {}) => serve(await redis.open(), settings);

test("a body may be compressed, and have any Content-Type", async () => {
  const headers = { "content-type": "json", "content-encoding": "gzip" };
  const response = await (await start()).request("/v1/once/claim", {
    method: "POST",
    headers,
    body: gzipSync('{"key":1}'),
  });
  expect(await response.json()).toMatchObject({ status: "claimed" });
});

test("the tracker keeps the digits of long numbers", async () => {
  const api = await start();
  const item = '"keyPrefix":"long","itemId":820982911946154501';
  await api.call("track", `{"action":"add",${item},"parentExecution":{"id":820982911946154502,"workflowId":"w"}}`);
  await api.call("track", `{"action":"update",${item},"updateValue":{"orders":[820982911946154503]}}`);
  expect(await api.call("track", `{"action":"check",${item}}`)).toMatchObject({
    itemId: "820982911946154501",
    state: { orders: ["820982911946154503"] },
  });
  expect(await redis.server.client.get("long:820982911946154501:")).toBe('{"orders":[820982911946154503]}');
});

describe("once", () => {
  test("of 50 claims through two copies one wins, and its result is replayed", async () => {
    const [a, b] = [await start(), await start()];
    const claims = await Promise.all(
      Array.from({ length: 50 }, (_, n) => (n % 2 ? a : b).call("once/claim", { key: "k" })),
    );
    const won = claims.filter(({ status }) => status === "claimed");
    expect(won).toHaveLength(1);
    expect(claims.filter(({ status }) => status === "running")).toHaveLength(49);

    const owner = { key: "k", token: won[0].token };
    expect(await a.call("once/renew", { ...owner, progress: "half" })).toMatchObject({ status: "renewed" });
    expect(await b.call("once/inspect", { key: "k" })).toMatchObject({ status: "running", progress: "half" });
    expect(await b.call("once/complete", { ...owner, value: { sent: [] } })).toEqual({ status: "completed" });
    expect(await a.call("once/claim", { key: "k" })).toMatchObject({ status: "duplicate", value: { sent: [] } });
    expect(await (await redis.open()).once("k", () => 1)).toEqual({ status: "duplicate", value: { sent: [] } });
  });

  test("a released key runs again, and its old owner is refused with 409", async () => {
    const api = await start();
    const { token } = await api.call("once/claim", { key: ["order", 1] });
    expect(await api.call("once/release", { key: ["order", "1"], token })).toEqual({ status: "released" });
    expect(await api.call("once/claim", { key: ["order", 1] })).toMatchObject({ status: "claimed", attempt: 2 });
    expect(await api.call("once/complete", { key: ["order", 1], token })).toMatchObject({
      status: 409,
      code: "LEASE_LOST",
    });
  });

  test("long numbers keep every digit in keys, results and fingerprints", async () => {
    const api = await start();
    const { token } = await api.call("once/claim", '{"key":820982911946154508,"fingerprint":[820982911946154508]}');
    expect(await api.call("once/claim", '{"key":820982911946154509}')).toMatchObject({ status: "claimed" });
    await api.call(
      "once/complete",
      `{"key":"820982911946154508","token":"${token}","value":{"id":820982911946154511}}`,
    );
    const replay = await api.post("/v1/once/claim", '{"key":820982911946154508}');
    expect(await replay.text()).toContain('"value":{"id":820982911946154511}');
    const other = await api.call("once/claim", '{"key":820982911946154508,"fingerprint":[820982911946154509]}');
    expect(other.status).toBe("mismatch");
  });

  test("a fraction that a double cannot hold keeps its digits, as text", async () => {
    const api = await start();
    const { token } = await api.call("once/claim", '{"key":"k","fingerprint":1.000000000000000001}');
    await api.call(
      "once/complete",
      `{"key":"k","token":"${token}","value":[1.000000000000000001,0.30000000000000004]}`,
    );
    expect((await api.call("once/claim", { key: "k" })).value).toEqual(["1.000000000000000001", 0.1 + 0.2]);
    expect((await api.call("once/claim", '{"key":"k","fingerprint":1.000000000000000002}')).status).toBe("mismatch");
  });

  test("null is a field that is not set, but a result", async () => {
    const api = await start();
    const unset = { lease: null, keep: null, wait: null, onCrash: null, token: null, who: null, link: null };
    const { token } = await api.call("once/claim", { key: "k", fingerprint: "order", ...unset });
    await api.call("once/complete", { key: "k", token, value: null });
    expect(await api.call("once/claim", { key: "k", fingerprint: null })).toMatchObject({
      status: "duplicate",
      value: null,
    });
    expect(await api.call("list/take", [{ name: "empty", side: null, max: null }])).toEqual([{ values: [] }]);
    expect(await api.call("gather/add", { name: "g", key: "k", value: null, id: null })).toEqual({ status: "added" });
    expect(await api.call("once/claim", { key: "k", leese: null })).toMatchObject({ status: 400 });
  });

  test("a duplicate can wait for the first run's result", async () => {
    const api = await start();
    const { token } = await api.call("once/claim", { key: "k" });
    const waiting = api.call("once/claim", { key: "k", wait: "20s" });
    await api.call("once/complete", { key: "k", token, value: 7 });
    expect(await waiting).toMatchObject({ status: "duplicate", value: 7 });
  });

  test("a bulk call answers in order, and a bad item fails alone", async () => {
    const api = await start();
    const answers = await api.call("once/claim", [
      { key: "a" },
      { key: "" },
      { key: "a" },
      5,
      { key: "b", lease: "1" },
      { key: "c" },
    ]);
    expect(answers.map(({ status }) => status)).toEqual(["claimed", "error", "running", "error", "error", "claimed"]);
    expect(answers[1].error).toMatchObject({ status: 400, code: "INVALID_ARGUMENT" });
    expect(await api.call("once/claim", [])).toEqual([]);
    const full = await api.call(
      "once/claim",
      Array.from({ length: 1000 }, (_, key) => ({ key })),
    );
    expect(new Set(full.map(({ token }) => token)).size).toBe(1000);
  });

  test.each([
    [{}, "key is missing."],
    [{ key: null }, "key must be a string or a number; got null."],
    [{ key: "undefined" }, "Is its field missing"],
    [{ Key: "k" }, 'This call has no field "Key". It takes: key, lease'],
    [{ key: "k", lease: 30 }, "lease must be a number with a unit"],
    [{ key: "k", lease: "1ms" }, "lease must be between"],
    [{ key: "k", onCrash: "stop" }, 'onCrash must be "retry" or "hold"; got "stop".'],
    ['{"key": secret}', "The body is not valid JSON"],
    ["", "The body is empty"],
    ["null", "A call must be of type object"],
  ])("%j is refused by name", async (body, detail) => {
    const response = await (await start()).post("/v1/once/claim", body);
    expect(response.status).toBe(400);
    expect(response.headers.get("content-type")).toContain("application/problem+json");
    expect(await response.json()).toEqual({
      title: "Bad Request",
      status: 400,
      code: "INVALID_ARGUMENT",
      detail: expect.stringContaining(detail),
    });
  });
});

describe("lock", () => {
  test("waiters are served in turn, and one that hangs up leaves the queue", async () => {
    const api = await start();
    const waiting = async () => (await api.call("lock/inspect", { key: "k" })).waiting;
    const { token } = await api.call("lock/claim", { key: "k" });
    expect(await api.call("lock/claim", { key: "k" })).toEqual({ status: "busy" });

    const leave = new AbortController();
    const body = JSON.stringify({ key: "k", wait: "1m" });
    api.request("/v1/lock/claim", { method: "POST", body, signal: leave.signal }).catch(() => {});
    await expect.poll(waiting, SOON).toBe(1);
    const second = api.call("lock/claim", body);
    await expect.poll(waiting, SOON).toBe(2);
    leave.abort();
    await expect.poll(waiting, SOON).toBe(1);

    expect(await api.call("lock/renew", { key: "k", token })).toMatchObject({ status: "renewed" });
    expect(await api.call("lock/release", { key: "k", token })).toEqual({ status: "released" });
    const { fence } = await second;
    expect(await api.call("lock/reset", { key: "k", fence: fence - 1 })).toEqual({ status: "changed" });
    expect(await api.call("lock/reset", { key: "k", fence })).toEqual({ status: "reset" });
  });
});

describe("an operator", () => {
  test("erase a key's result, and it stays done", async () => {
    const api = await start();
    const { token } = await api.call("once/claim", { key: "k" });
    expect(await api.call("once/erase", { key: "k" })).toEqual({ status: "running" });
    await api.call("once/complete", { key: "k", token, value: "private" });
    expect(await api.call("once/erase", { key: "k" })).toEqual({ status: "erased" });
    expect(await api.call("once/claim", { key: "k" })).toMatchObject({ status: "duplicate", omitted: "it was erased" });
  });

  test("cannot reset a run that has moved on since they looked", async () => {
    const api = await start();
    const { token, fence } = await api.call("once/claim", { key: "k" });
    await api.call("once/complete", { key: "k", token, value: 1 });
    const holder = await api.call("lock/claim", { key: "k" });
    const resets = [undefined, null, "running", "held"].map((status) => ({ key: "k", fence, status }));
    expect(await api.call("once/reset", resets)).toEqual(resets.map(() => ({ status: "changed" })));
    expect(await api.call("lock/reset", { key: "k", fence: holder.fence, status: "crashed" })).toEqual({
      status: "changed",
    });
    expect(await api.read("status?key=k")).toMatchObject({ once: { value: 1 }, lock: { status: "running" } });

    expect(await api.call("once/reset", { key: "k", fence, status: "done", value: null })).toEqual({ status: "reset" });
    expect(await api.call("once/inspect", { key: "k" })).toEqual({ status: "free" });
  });

  test("finds a held key, marks it done, and is named in the audit log", async () => {
    const api = await start();
    const link = "https://n8n.example/workflow/1/executions/2";
    const { token } = await api.call("once/claim", { key: ["order", 4711], link });
    await api.call("once/release", { key: ["order", 4711], token, hold: true });

    const [{ key, holders }] = await api.lines("leases?kind=once");
    expect(holders).toMatchObject([{ status: "held", who: "api@127.0.0.1", link }]);
    const state = await api.read(`status?key=${encodeURIComponent(key)}`);
    expect(state).toMatchObject({ key: ["order", "4711"], once: { status: "held" }, lock: { status: "free" } });
    const reset = { key: state.key, fence: state.once.fence, to: "done", who: "Zoë" };
    expect(await api.call("once/reset", reset)).toEqual({ status: "reset" });

    expect(await api.lines(`audit?key=${encodeURIComponent(key)}&newestFirst=true&limit=2`)).toMatchObject([
      { action: "once.reset", who: "Zoë" },
      { action: "once.release", who: "api@127.0.0.1" },
    ]);
    expect(await api.lines(`once/search?prefix=${encodeURIComponent('["order"')}`)).toMatchObject([
      { key, status: "done" },
    ]);
    expect((await api.read("doctor")).findings).toContainEqual(expect.objectContaining({ level: "ok" }));
  });

  test("may type a long number in a key without quotes", async () => {
    const api = await start();
    await api.call("once/claim", '{"key":["o",820982911946154508]}');
    const keyOf = (id: string) => `key=${encodeURIComponent(`["o",${id}]`)}`;
    expect(await api.read(`status?${keyOf("820982911946154508")}`)).toMatchObject({
      key: ["o", "820982911946154508"],
      once: { status: "running" },
    });
    expect(await api.read(`status?${keyOf("820982911946154509")}`)).toMatchObject({ once: { status: "free" } });
    expect(await api.lines(`audit?${keyOf("820982911946154508")}`)).toHaveLength(1);
  });

  test("reads the log in pages and totals", async () => {
    const api = await start();
    const guard = await redis.open();
    for (let n = 0; n < 100; n++) await guard.once(n % 60, () => n);
    const first = (await api.lines("audit/pages?limit=1")).at(-1);
    const rest = await api.lines(`audit/pages?after=${encodeURIComponent(first.cursor)}`);
    expect([first, ...rest].flatMap(({ events }) => events)).toEqual(await api.lines("audit"));
    expect(await api.lines("audit?outcome=duplicate&since=1h")).toHaveLength(40);
    const { points } = await api.read(`audit/totals?since=1h&until=${Date.now() + 1000}&points=1`);
    expect(points).toMatchObject([{ ran: 60, stopped: 40, failed: 0 }]);
    expect(await api.read("audit?since=yesterday")).toMatchObject({ status: 400 });
    expect(await api.read("audit?limit=0")).toMatchObject({ status: 400, detail: expect.stringContaining("limit") });
  });

  test("follows the log live, and resumes without a gap", async () => {
    const api = await start();
    const keysOf = ({ events }) => events.flatMap(({ data }) => data.events.map(({ key }) => key));
    const live = await api.listen("audit/live?action=once.claim");
    expect(live.response.headers.get("content-type")).toContain("text/event-stream");
    await api.call("once/claim", { key: "line\n\nevent: forged" });
    await expect.poll(() => keysOf(live), SOON).toEqual(["line\n\nevent: forged"]);
    live.leave();
    await api.call("once/claim", { key: "while away" });
    const resumed = await api.listen("audit/live", { "last-event-id": live.events.at(-1)?.id });
    await expect.poll(() => keysOf(resumed), SOON).toEqual(["while away"]);
  });
});

describe("export", () => {
  test("CSV keeps a key from running as a formula", async () => {
    const api = await start();
    const csv = async (query: string) =>
      (await (await api.request(`/v1/audit/csv?${query}`)).text()).trim().split("\n");
    expect(await csv("")).toEqual([expect.stringMatching(/^id,/)]);
    await api.call("once/claim", [{ key: "=1+1" }, { key: "b" }]);
    expect(await csv("limit=1")).toEqual([expect.stringMatching(/^id,/), expect.stringContaining(`,"'=1+1",`)]);
    expect((await api.request("/v1/audit/csv?since=soon")).status).toBe(400);
  });

  test("a sink that two copies declare gets each event once, and shows its state", async () => {
    const file = join(tempFolder(), "audit.jsonl");
    const settings = { sinks: { archive: { file, action: "once" } } };
    const [api] = await Promise.all([start(settings), start(settings)]);
    await api.call("once/claim", [{ key: "a" }, { key: "b" }]);
    await expect
      .poll(() => api.read("sinks"), SOON)
      .toMatchObject({ sinks: [{ name: "archive", exported: 2, lag: 0 }] });
    expect(readFileSync(file, "utf8").match(/"key":"\w"/g)).toEqual(['"key":"a"', '"key":"b"']);
    expect(await (await api.request("/metrics")).text()).toContain('onceguard_sink_lag_events{sink="archive"}');
    expect(await api.call("sink/remove", { name: "archive" })).toEqual({ status: "busy" });
  });
});

describe("schedules", () => {
  test("two copies call the address once for each tick", async () => {
    const target = await startTarget();
    const schedules = { sync: { every: "200ms", call: `${target.url}/run`, headers: { "X-Key": "k" } } };
    await Promise.all([start({ schedules }), start({ schedules })]);
    const calls = await target.got(4);
    expect(new Set(calls.map(({ headers }) => headers["onceguard-tick"])).size).toBe(calls.length);
    expect(new Set(calls.map(({ headers }) => headers["idempotency-key"])).size).toBe(calls.length);
    expect(calls[0]).toMatchObject({ method: "POST", url: "/run", headers: { "x-key": "k" } });
    expect(JSON.parse(target.bodies()[0])).toMatchObject({ schedule: "sync" });
  });

  test('under onCrash "hold", a call with no answer holds the schedule, and one that never arrived does not', async () => {
    const timing = { every: "200ms", timeout: "300ms", onCrash: "hold" };
    const [silent, closed] = [(await startTarget(() => {})).url, `http://127.0.0.1:${await freePort()}`];
    const api = await start({
      schedules: { silent: { ...timing, call: silent }, closed: { ...timing, call: closed } },
    });
    const states = () => api.call("schedule/inspect", [{ name: "silent" }, { name: "closed" }]);
    await expect
      .poll(states, SOON)
      .toMatchObject([{ status: "held" }, { status: "idle", lastRun: { outcome: "failed" } }]);
  });

  test("can be paused, run by hand and listed, and a failed call is a failed run", async () => {
    const target = await startTarget((response) => response.writeHead(500).end());
    const api = await start({ schedules: { yearly: { cron: "0 0 29 2 *", call: target.url } } });
    const name = { name: "yearly", who: "operator" };
    expect(await api.call("schedule/pause", name)).toEqual({ status: "paused" });
    expect(await api.call("schedule/run-now", name)).toEqual({ status: "requested" });
    await expect
      .poll(() => api.lines("schedules"), SOON)
      .toMatchObject([{ paused: true, lastRun: { outcome: "failed" } }]);
    expect(await api.call("schedule/resume", name)).toEqual({ status: "resumed" });
    expect(await api.call("schedule/inspect", { name: "other" })).toMatchObject({ status: "absent" });
    expect(await api.lines("audit?action=schedule.pause")).toMatchObject([{ who: "operator" }]);
  });
});

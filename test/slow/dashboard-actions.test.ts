import { join } from "node:path";
import { expect, test } from "vitest";
import type { Guard } from "../../src/index.js";
import { exportAudit } from "../../src/sinks/index.js";
import { expectText } from "../support/browser.js";
import { tempFolder } from "../support/cli.js";
import { bury, claim, hold, useDashboard } from "../support/dashboard.js";
import { collect } from "../support/guard.js";
import { SOON, startTarget } from "../support/service.js";

const { redis, open } = useDashboard();

async function audited(guard: Guard) {
  const events = await collect(guard.audit.read());
  return events.filter(({ who }) => who?.startsWith("dashboard")).map(({ action, outcome }) => `${action} ${outcome}`);
}

test("a held key is retried or marked done, under the operator's name", async () => {
  const guard = await redis.open();
  await hold(guard, ["refund", 1]);
  await hold(guard, '"quoted');
  const { page, row, act, dialog, region, visit } = await open();

  await row("refund").getByRole("button", { name: "Allow retry" }).click();
  await dialog.getByLabel("Your name").fill("night shift");
  await dialog.getByRole("button", { name: "Cancel" }).click();
  expect(await audited(guard)).toEqual([]);

  await act(row("refund"), "Allow retry", "the work will be done twice");
  await expectText(page.getByRole("status")).toContain("The key is free");
  await act(row("quoted"), "Mark done", "Later callers are skipped");
  expect((await guard.once(["refund", 1], () => 1)).status).toBe("ran");
  expect((await guard.once('"quoted', () => 1)).status).toBe("duplicate");
  expect(await audited(guard)).toEqual(["once.reset freed", "once.reset marked-done"]);

  await visit(`key?key=${encodeURIComponent('"quoted')}`);
  await expectText(region("State")).toMatch(/Marked done by hand.*By dashboard: night shift/);
});

test("a finished key, a running key and a lock are reset", async () => {
  const guard = await redis.open();
  await guard.once("done", () => 1);
  const { token } = await claim(guard, "running");
  await guard.lock.claim("crm", { lease: "10m" });
  const waiter = guard.lock.claim("crm", { wait: "1m" });
  const { row, act, region, visit } = await open("key?key=done");

  await act(region("State"), "Reset", "has finished once already");
  await expectText(region("State")).toContain("No run is remembered");
  await visit("running");
  await act(row("Run once"), "Reset", "may still be going");
  await expect(guard.once.complete("running", token)).rejects.toMatchObject({ code: "LEASE_LOST" });
  await act(row("crm"), "Release", "first in line");
  expect((await waiter).status).toBe("claimed");
  expect(await audited(guard)).toEqual(["once.reset freed", "once.reset freed", "lock.reset freed"]);
});

test("a run that took over while the dialog was open is left alone", async () => {
  const guard = await redis.open();
  await hold(guard, "key");
  const { region, dialog, page } = await open("key?key=key");
  await region("State").getByRole("button", { name: "Allow retry" }).click();

  await guard.once.reset("key", { fence: (await guard.once.inspect("key")).fence });
  const { fence } = await claim(guard, "key");
  await expectText(page.locator(".verdict")).toContain("Running");
  await dialog.getByRole("button", { name: "Allow retry" }).click();
  await expectText(dialog).toContain("no longer as you saw it");
  expect(await guard.once.inspect("key")).toMatchObject({ status: "running", fence });
});

test.each([
  ["running", "Reset"],
  ["held", "Allow retry"],
  ["held", "Mark done"],
])("a %s run that finishes behind the dialog of %s keeps its result", async (status, verb) => {
  const guard = await redis.open();
  const { token } = await claim(guard, "key", { onCrash: "hold", lease: status === "held" ? "100ms" : "10m" });
  const { region, dialog } = await open("key?key=key");
  await region("State").getByRole("button", { name: verb }).click();

  await guard.once.complete("key", token, "paid");
  await dialog.getByRole("button", { name: verb }).click();
  await expectText(dialog).toContain("no longer as you saw it");
  expect(await guard.once("key", () => "again")).toEqual({ status: "duplicate", value: "paid" });
});

test("a crashed holder that comes back behind the dialog keeps its lock", async () => {
  const guard = await redis.open();
  const { token } = await guard.lock.claim("crm", { lease: "100ms" });
  await expect.poll(() => guard.lock.inspect("crm"), SOON).toMatchObject({ status: "free" });
  const { row, dialog } = await open("running");
  await row("crm").getByRole("button", { name: "Release" }).click();

  await guard.lock.renew("crm", token, { lease: "10m" });
  await dialog.getByRole("button", { name: "Release" }).click();
  await expectText(dialog).toContain("no longer as you saw it");
  expect(await guard.lock.inspect("crm")).toMatchObject({ status: "running" });
});

test("a schedule is run, held, reset, paused and resumed", async () => {
  const guard = await redis.open();
  let runs = 0;
  await guard.schedule("report", { cron: "0 3 1 7 *" }, async ({ handOver }) => {
    if (++runs === 2) await guard.schedule.release("report", handOver(), { hold: true });
  });
  const { row, act } = await open("schedules");
  const report = row("report");

  await act(report, "Run now", "One extra run");
  await expectText(report).toContain("Completed");
  await act(report, "Run now", "One extra run");
  await act(report, "Reset", "the next tick can start");
  await act(report, "Pause", "drops its ticks");
  await expectText(report).toMatch(/Paused.*When resumed/);
  await act(report, "Resume", "from its next tick");
  await expectText(report).toContain("Idle");
  expect(runs).toBe(2);
  const verbs = ["run-now requested", "run-now requested", "reset freed", "pause paused", "resume resumed"];
  expect(await audited(guard)).toEqual(verbs.map((verb) => `schedule.${verb}`));
});

test("a schedule and a sink that nothing runs are pointed out, and can be removed", async () => {
  const guard = await redis.open();
  await (await guard.schedule("orphan", { every: "1s" }, () => {})).stop();
  await exportAudit(guard, { name: "old", file: join(tempFolder(), "audit.jsonl") }, {});
  await guard.once("later", () => 1);
  const { page, row, act, visit } = await open();
  // Ages go by the time that the service gives.
  await page.route("**/v1/info", async (route) => {
    const info = await (await route.fetch()).json();
    await route.fulfill({ json: { ...info, time: new Date(Date.now() + 600_000) } });
  });

  await expectText(row("orphan")).toContain("Nothing is running schedule orphan");
  await act(row("Sink old"), "Forget", "may repeat rows");
  await visit("schedules");
  await act(row("orphan"), "Remove", "creates it again");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  expect(await audited(guard)).toEqual(["sink.remove removed", "schedule.remove removed"]);
});

test("a webhook's dead letter shows its request, and is delivered on replay", async () => {
  let status = 422;
  const target = await startTarget((response) => response.writeHead(status).end());
  const routes = {
    orders: { key: ["body.id"], unsigned: true, forward: `${target.url}/private-path`, retryFor: "1s" },
  };
  const { api, page, main, row, act } = await open("queues", { config: { routes } });
  await expectText(row("orders")).toContain(`Route to ${target.url} 0`);
  await api.hook("orders", '{"id":"evt_1"}', { "x-api-key": "private-value" });
  await row("orders").getByRole("link", { name: "Review" }).click();
  await row("evt_1").getByText("Show its content").click();
  await expectText(row("evt_1")).toMatch(/422.*POST.*\{"id":"evt_1"\}/);
  expect(await page.content()).not.toContain("private-");

  status = 200;
  await act(row("evt_1"), "Replay", "delivered again");
  await expectText(main).toContain("No dead letters");
  await page.getByRole("searchbox").fill("evt_1");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "evt_1" }).click();
  await expectText(main).toMatch(/Delivered at.*Replayed.*dashboard.*Gave up.*Received/);
});

test("dead letters are discarded or replayed, one or all", async () => {
  const guard = await redis.open();
  const jobs = guard.list("jobs");
  await bury(guard, "jobs", ["one", "two", "three"], "No");
  const { row, act, region } = await open("queues/dead-letters?kind=list&name=jobs");

  await act(row("two"), "Discard", "cannot be undone");
  await expectText(region("Depth")).toContain("Dead letters 2");
  await act(region("Dead letters"), "Replay all", "2 letters");
  expect((await jobs.pop({ max: 10 })).sort()).toEqual(["one", "three"]);
  await expectText(region("Depth")).toContain("Dead letters 0");

  await bury(guard, "jobs", ["four", "five"], "No");
  await act(region("Dead letters"), "Discard all", "never delivered");
  await expect.poll(() => jobs.depth(), SOON).toMatchObject({ waiting: 0, dead: 0 });
  expect(new Set(await audited(guard))).toEqual(new Set(["list.discard discarded", "list.requeue requeued"]));
});

test("Discard spares a letter that died, or was replayed, behind its dialog", async () => {
  const guard = await redis.open();
  const { deadLetters } = guard.list("mail");
  await bury(guard, "mail", ["one", "two"], "No");
  const { row, region, dialog } = await open("queues/dead-letters?kind=list&name=mail");

  await region("Dead letters").getByRole("button", { name: "Discard all" }).click();
  await bury(guard, "mail", ["unseen"], "No");
  await dialog.getByRole("button", { name: "Discard all" }).click();
  await dialog.waitFor({ state: "detached" });
  expect((await deadLetters.list()).letters).toMatchObject([{ value: "unseen" }]);

  await row("unseen").getByRole("button", { name: "Discard" }).click();
  await deadLetters.requeue("all");
  await dialog.getByRole("button", { name: "Discard" }).click();
  await expectText(dialog).toContain("Nothing was changed");
});

test("a held key is found and released with the keyboard alone", async () => {
  const guard = await redis.open();
  await hold(guard, "refund:1");
  const { page, dialog, region } = await open();
  const focused = page.locator(":focus");
  const tabTo = async (text: string) => {
    for (let presses = 0; presses < 20; presses++) {
      await page.keyboard.press("Tab");
      if ((await focused.allInnerTexts())[0] === text) return;
    }
    throw new Error(`Tab does not reach ${text}.`);
  };

  await tabTo("Skip to content");
  await page.keyboard.press("Enter");
  expect(await focused.evaluate(({ tagName }) => tagName)).toBe("MAIN");
  await page.keyboard.type("/refund:1\n");
  await region("State").waitFor();
  await tabTo("Allow retry");
  expect(await focused.evaluate((button) => getComputedStyle(button).outlineStyle)).toBe("solid");

  // The dialog opens on Cancel, and gives the focus back.
  await page.keyboard.press("Enter");
  await expectText(focused).toBe("Cancel");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
  await expectText(focused).toBe("Allow retry");
  await page.keyboard.press("Enter");
  await expectText(focused).toBe("Cancel");

  // A press that comes before the browser has reported the closing opens it again.
  await dialog.evaluate((element: HTMLDialogElement) => {
    const reported = new Promise((resolve) => element.addEventListener("close", resolve));
    element.close();
    (document.activeElement as HTMLElement).click();
    return reported.then(() => {});
  });
  await expectText(focused).toBe("Cancel");
  await tabTo("Allow retry");
  await page.keyboard.press("Enter");
  await expect.poll(() => audited(guard), SOON).toEqual(["once.reset freed"]);
});

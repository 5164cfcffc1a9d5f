import fc from "fast-check";
import { expect, test } from "vitest";
import { checkScheduleOptions } from "../../src/core/index.js";
import { timingOf } from "../../src/core/schedule/timing.js";

async function ticksBetween(cron: string, timezone: string, from: string, to: string) {
  const { next } = await timingOf({ cron, timezone }, 0);
  const ticks: number[] = [];
  for (let time = Date.parse(from) - 1; next(time) < Date.parse(to); time = next(time)) {
    expect(next(time)).toBeGreaterThan(time);
    ticks.push(next(time));
  }
  return ticks;
}

test.each([
  ["30 2 * * *", "America/New_York", "2025-03-09", ["2025-03-09T03:00-04:00"]],
  ["30 1 * * *", "America/New_York", "2025-11-02", ["2025-11-02T01:30-04:00"]],
  ["15,45 2 * * *", "America/New_York", "2025-03-09", ["2025-03-09T03:00-04:00"]],
  ["30 1,2 * * *", "America/New_York", "2025-11-02", ["2025-11-02T01:30-04:00", "2025-11-02T02:30-05:00"]],
  ["0 30 2 * * *", "Europe/Berlin", "2025-03-30", ["2025-03-30T03:00+02:00"]],
  ["0 2 * * *", "Europe/Berlin", "2025-10-26", ["2025-10-26T02:00+02:00"]],
  ["@daily", "America/Santiago", "2025-09-07", ["2025-09-07T01:00-03:00"]],
  ["30 23 * * *", "America/Nuuk", "2024-03-31", ["2024-03-31T00:00-01:00"]],
  ["0/30 9 * * mon", "Asia/Kathmandu", "2025-06-02", ["2025-06-02T09:00+05:45", "2025-06-02T09:30+05:45"]],
  ["0 12 */2 * mon", "UTC", "2025-06-02", []],
  ["0 12 */2 * mon", "UTC", "2025-06-03", []],
  ["0 12 */2 * mon", "UTC", "2025-06-09", ["2025-06-09T12:00Z"]],
  ["0 12 1 * 7", "UTC", "2025-06-08", ["2025-06-08T12:00Z"]],
])("%s in %s on %s", async (cron, timezone, day, expected) => {
  expect(await ticksBetween(cron, timezone, `${day}T00:00Z`, `${day}T23:59Z`)).toEqual(expected.map(Date.parse));
});

test("a process that starts in the repeated hour does not run its time again", async () => {
  const { next } = await timingOf({ cron: "30 1 * * *", timezone: "America/New_York" }, 0);
  expect(next(Date.parse("2025-11-02T01:10-05:00"))).toBe(Date.parse("2025-11-03T01:30-05:00"));
});

test.each([
  ["America/New_York", "2025-11-02T00:00-04:00", "2025-11-03T00:00-05:00", 1500],
  ["Australia/Lord_Howe", "2025-04-06T00:00+11:00", "2025-04-07T00:00+10:30", 1470],
  ["America/Santiago", "2025-04-05T00:00-03:00", "2025-04-06T00:00-04:00", 1500],
  ["America/New_York", "2025-03-09T00:00-05:00", "2025-03-10T00:00-04:00", 1380],
])("* * * * * ticks each real minute in %s from %s", async (timezone, from, to, minutes) => {
  const expected = Array.from({ length: minutes }, (_, index) => Date.parse(from) + index * 60_000);
  expect(await ticksBetween("* * * * *", timezone, from, to)).toEqual(expected);
});

test("the ticks do not depend on the moment from which they are asked for", async () => {
  const changes = fc.constantFrom(
    ["America/New_York", "2025-11-02T06:00Z"],
    ["America/New_York", "2025-03-09T07:00Z"],
    ["Australia/Lord_Howe", "2025-04-05T15:00Z"],
    ["Australia/Lord_Howe", "2025-10-04T15:30Z"],
    ["America/Santiago", "2025-04-06T03:00Z"],
    ["Pacific/Apia", "2011-12-30T10:00Z"],
  );
  const crons = fc.constantFrom(
    "*/20 * * * *",
    "45 1 * * *",
    "15 2 * * *",
    "0 */2 * * *",
    "30 0-3,23 * * *",
    "@hourly",
  );
  const property = fc.asyncProperty(changes, crons, fc.nat(6 * 3_600_000), async ([timezone, change], cron, ms) => {
    const timing = await timingOf({ cron, timezone }, 0);
    const now = Date.parse(change as string) - 3 * 3_600_000 + ms;
    const first = timing.next(now - 3 * 86_400_000);
    let last = first;
    while (timing.next(last) <= now) last = timing.next(last);
    expect(timing.next(now)).toBe(timing.next(last));
    expect(timing.latest(first, now)).toBe(last);
  });
  await fc.assert(property, { seed: 4, numRuns: 150 });
});

test.each([
  [{}, /either every/],
  [{ every: "5s", cron: "* * * * *" }, /not both/],
  [{ every: "99ms" }, /every must be between 100ms/],
  [{ every: 5000 }, /with a unit/],
  [{ every: "5s", timezone: "UTC" }, /goes with cron/],
  [{ every: "5s", overlap: "allow" }, /"skip" or "queue"/],
  [{ every: "5s", mised: "latest" }, /no option "mised"/],
  [{ cron: "* * * * *", timezone: "Mars/Olympus" }, /IANA/],
  [{ cron: "* * * * *", timezone: "" }, /IANA/],
  [{ cron: "0 0 30 2 *" }, /no date matches/],
  [{ cron: "2099-01-01T00:00:00" }, /five or six fields/],
  ...["", "* * * *", "* * * * * * *", "61 * * * *", "*/0 * * * *", "@reboot", "x * * * *"].map(
    (cron) => [{ cron }, /^cron .* cannot be used: \S/] as const,
  ),
])("%j is refused", async (options, message) => {
  await expect(checkScheduleOptions(options as never)).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringMatching(message),
  });
});

test.each([
  ["30 6 * * ? *", "30 6 * * *", ["01 06:30", "02 06:30"]],
  ["cron(0/20 9 ? * 2-6 *)", "0/20 9 * * MON-FRI", ["01 09:00", "01 09:20", "01 09:40", "04 09:00"]],
  ["0 9 ? * MON-FRI *", "0 9 * * MON-FRI", ["01 09:00", "04 09:00"]],
  ["0 9 ? * 1,7 2027-2030", "0 9 * * SUN,SAT", ["02 09:00", "03 09:00", "09 09:00"]],
  ["0 9 ? * 6L *", "0 9 * * FRIL", ["29 09:00"]],
  ["0 9 ? * 3#2 *", "0 9 * * TUE#2", ["12 09:00"]],
  ["0 9 ? * L *", "0 9 * * SAT", ["02 09:00", "09 09:00"]],
  ["0 9 ? * 2/2 *", "0 9 * * MON,WED,FRI", ["01 09:00", "04 09:00", "06 09:00"]],
  ["0 9 ? * 7-2 *", "0 9 * * SAT,SUN,MON", ["02 09:00", "03 09:00", "04 09:00", "09 09:00"]],
  ["0 9 L * ? *", "0 9 L * *", ["31 09:00"]],
  ["0 15 10 * * ? *", "0 15 10 * * *", ["01 10:15", "02 10:15"]],
  ["0 0 12 ? * 2", "0 0 12 * * MON", ["04 12:00", "11 12:00"]],
  ["CRON_TZ=Europe/Berlin 0 6 * * *", "0 6 * * *", ["01 06:00"]],
])("%s is refused, and the error gives %s", async (cron, instead, first) => {
  await expect(checkScheduleOptions({ cron })).rejects.toThrow(`Write "${instead}"`);
  const ticks = await ticksBetween(instead, "UTC", "2027-01-01T00:00Z", "2027-02-01T00:00Z");
  expect(ticks.slice(0, first.length)).toEqual(first.map((time) => Date.parse(`2027-01-${time}Z`)));
});

test.each([
  ["0 0 12 ? * 2", '"0 0 12 * * 2" if 1 is Monday'],
  ["0 9 * * ? 2027", "runs in every year"],
  ["rate(5 minutes)", 'every "5 minutes"'],
  ["@every 1h30m", 'every "1h30m"'],
  ["? 9 * * *", "? can only stand for"],
])("the refusal of %s says %s", async (cron, words) => {
  await expect(checkScheduleOptions({ cron })).rejects.toThrow(words);
});

test.each([
  ["30 6 * * * *", "01 00:06:30"],
  ["0 0 12 * * 2", "05 12:00"],
  ["0 0 12 15 * ?", "15 12:00"],
  ["0 0 12 ? * MON#2", "11 12:00"],
  ["0 0 12 ? * 0", "03 12:00"],
  ["0 0 12 * * */2", "02 12:00"],
  ["0 12 ? * 1", "04 12:00"],
])("%s has one meaning, and is taken", async (cron, first) => {
  const { next } = await timingOf({ cron }, 0);
  expect(next(Date.parse("2027-01-01T00:00Z"))).toBe(Date.parse(`2027-01-${first}Z`));
});

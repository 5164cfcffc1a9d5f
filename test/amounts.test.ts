import { expect, test } from "vitest";
import { parseDuration, parseSize } from "../src/core/index.js";

test.each([
  ["30 days", "30d"],
  ["1 Day", "24h"],
  ["2\u00a0weeks", "14d"],
  ["1.5 hrs", "90m"],
  ["5 MIN", "5m"],
  ["10sec\r", "10s"],
  ["250 milliseconds", "250ms"],
  ["1h30m", "90m"],
  ["1h0m0s", "60m"],
  ["1 day, 2 hours and 5 minutes", "1565m"],
])("the duration %j is %s", (written, short) => {
  expect(parseDuration(written)).toBe(parseDuration(short));
});

test.each(["", "30", "days", "1M", "1h30", "1m30m", "30m1h", "1,5h", "1,000 ms", "-1d", "1 day ago", "1h and"])(
  "%j is no duration",
  (written) => {
    expect(() => parseDuration(written, "keep")).toThrow("keep must be a number with a unit");
  },
);

test.each(["1 month", "6mo", "1y", "2 Years"])("%j is refused with what to write", (written) => {
  expect(() => parseDuration(written)).toThrow("write days");
});

test.each([
  ["64 MB", 64 * 2 ** 20],
  ["64Mi", 64 * 2 ** 20],
  ["64MiB", 64 * 2 ** 20],
  ["64m", 64 * 2 ** 20],
  ["1.5 gigabytes", 1.5 * 2 ** 30],
  ["512K", 2 ** 19],
  ["5242880 bytes", 5 * 2 ** 20],
])("the size %j is %i bytes", (written, bytes) => {
  expect(parseSize(written)).toBe(bytes);
});

test.each(["64", "0mb", "1,5gb", "64 megabits", "4096 parsecs", "999999999999gb"])("%j is no size", (written) => {
  expect(() => parseSize(written, "maxBody")).toThrow("maxBody must be a number above 0 with a unit");
});

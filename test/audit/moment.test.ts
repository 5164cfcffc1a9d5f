import { expect, test } from "vitest";
import { momentOf } from "../../src/core/audit/moment.js";

test.each([
  "2027-01-31T09:00:00Z",
  "2027-01-31 09:00",
  "2027-01-31t10:00+0100",
  "2027-01-31 10:00:00+01", // as PostgreSQL prints it
  "2027-01-31T04:00:00,000000000-05:00", // as `date -Ins` does
])("reads %s", (text) => {
  expect(momentOf(text, "since")).toBe(Date.UTC(2027, 0, 31, 9));
});

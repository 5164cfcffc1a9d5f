import { expect, test } from "vitest";
import { LossDetector } from "../../src/core/engine/loss-detector.js";

function afterFailover() {
  const detector = new LossDetector();
  const see = (primary, events, isLasting) =>
    detector.reveals(detector.known, { createdAt: 1, events, primary }, isLasting);
  expect([see("old", 10, true), see("new", 20, true)]).toEqual([false, false]);
  return see;
}

test("a connection that is still on the replaced primary reveals no loss", () => {
  expect(afterFailover()("old", 12, false)).toBe(false);
});

test("the replaced primary does once it counts again, and any other does at once", () => {
  expect(afterFailover()("old", 12, true)).toBe(true);
  expect(afterFailover()("third", 12, false)).toBe(true);
});

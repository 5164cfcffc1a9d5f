import { afterAll, beforeAll } from "vitest";
import type { Mode } from "../support/instance.js";
import { type Stack, startStack } from "../support/stack.js";
import { cloud } from "./cloud.js";
import { crashes } from "./crashes.js";
import { credential } from "./credential.js";
import { endings } from "./endings.js";
import { gather } from "./gather.js";
import { locks } from "./lock.js";
import { messaging } from "./messaging.js";
import { resets } from "./reset.js";
import { runOnce } from "./run-once.js";
import { schedules } from "./schedule.js";
import { setbacks } from "./setbacks.js";
import { timedWait } from "./timed-wait.js";
import { topologies } from "./topologies.js";
import { tracker } from "./tracker.js";
import { webhooks } from "./webhooks.js";

/** The same tests for either mode, in one n8n. */
export function everySuite(mode: Mode) {
  const stack = { mode } as Stack;
  beforeAll(async () => void Object.assign(stack, await startStack(mode)));
  afterAll(() => stack.stop?.());
  const suites = [
    credential,
    runOnce,
    endings,
    setbacks,
    locks,
    resets,
    tracker,
    schedules,
    messaging,
    gather,
    webhooks,
    cloud,
    topologies,
  ];
  timedWait(stack, () => {
    for (const suite of suites) suite(stack);
  });
  crashes(stack);
}

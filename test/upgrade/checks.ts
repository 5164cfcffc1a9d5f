// What must hold for the fixture after its migration, however that came about.
import { expect, vi } from "vitest";
import type { Guard } from "../../src/index.js";
import { collect } from "../support/guard.js";
import { BATCH, observe, RESULTS } from "./contents.js";
import { fixture, type Namespace } from "./fixture.js";

export async function expectReplays(guard: Guard) {
  const work = vi.fn();
  const finished = [...RESULTS, ...BATCH.map((key) => ({ key, value: key, fingerprint: undefined }))];
  const outcomes = await Promise.all(finished.map(({ key, fingerprint }) => guard.once(key, work, { fingerprint })));
  expect(outcomes).toEqual(finished.map(({ value }) => ({ status: "duplicate", value })));
  expect(work).not.toHaveBeenCalled();
}

/** The guard shows all that the release showed. It may show more: new fields, and events of its own. */
export async function expectWhole(guard: Guard) {
  const { seen, log } = fixture.namespaces[guard.namespace as Namespace];
  expect(await observe(guard)).toMatchObject(seen);
  expect((await collect(guard.audit.read())).slice(0, log.length)).toEqual(log);
}

import { resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { mutants, mutate } from "../chaos/mutants.js";
import { describeViolations, tally } from "../chaos/report.js";
import { playRound } from "../chaos/round.js";
import { setups } from "../chaos/setups/index.js";
import { tempFolder } from "../support/cli.js";

/** Between them, these few rounds have every fault. scripts/chaos has each of them on every set-up. */
const FAULTS = {
  single: /./,
  sentinel: /planned|two primaries|primary killed|client|lost/,
  "sentinel-strict": /two primaries|primary frozen|replica killed|^link silent|skewed/,
  "sentinel-two-replicas": /planned|replica link silent/,
  cluster: /Cluster|resharding|client|lost|silent/,
};
const NO_FAULTS = /^$/;
const brokenRules = ({ violations }) => [...new Set(violations.map(({ rule }) => rule))];

describe("the promise holds through every fault", () => {
  test.for(Object.keys(setups))("on %s", async (setup) => {
    const round = await playRound({ setup, seed: 1, seconds: 0, faults: FAULTS[setup] });
    expect(describeViolations(round)).toBe("");
    const counts = tally(round);
    expect(counts["calls: on a new connection"]).toBeGreaterThan(20);
    for (const kind of ["once", "lock", "schedule", "list", "gather", "route"]) {
      expect(counts[`runs: ${kind}`], kind).toBeGreaterThan(20);
    }
  });
});

describe("the checker fails", () => {
  test("on a guard made of GET and SET", async () => {
    const library = resolve("test/chaos/client/naive-guard.js");
    const plan = { seed: 1, seconds: 3, kinds: ["once", "lock"], faults: /Redis killed|client frozen/ };
    const round = await playRound({ ...plan, setup: "single", library, hasAudit: false });
    expect(brokenRules(round)).toEqual(expect.arrayContaining(["one owner", "finished work", "no work without Redis"]));
  });

  test.for(mutants.map((mutant) => [mutant.name, mutant]))("when %s", async ([, mutant]) => {
    const plan = { setup: "single", kinds: [mutant.kind], faults: NO_FAULTS, library: mutate(mutant, tempFolder()) };
    // Whether two clients meet at the wrong moment is a matter of chance, so it gets longer rounds until they do.
    let broken = [];
    for (let seed = 1; seed <= 5 && !broken.includes(mutant.breaks); seed++) {
      broken = brokenRules(await playRound({ ...plan, ...mutant.plan, seed, seconds: 2 * seed }));
    }
    expect(broken).toContain(mutant.breaks);
  });
});

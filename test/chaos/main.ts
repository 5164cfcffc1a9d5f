// The long run: rounds on each set-up in turn, until enough calls and faults have been checked.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { describeViolations, tally } from "./report.js";
import { LIBRARY, playRound } from "./round.js";
import { setups } from "./setups/index.js";

const text = (fallback: unknown) => ({ type: "string", default: String(fallback) }) as const;
const { values } = parseArgs({
  options: {
    calls: text(1_000_000),
    faults: text(200),
    seed: text(1),
    seconds: text(30),
    rate: text(6000),
    setups: text(Object.keys(setups)),
    only: text(""),
    library: text(LIBRARY),
  },
});
const names = values.setups.split(",");
const unknown = names.find((name) => !(name in setups));
if (unknown !== undefined) throw new Error(`There is no set-up "${unknown}". Choose from ${Object.keys(setups)}.`);
const build = resolve(values.library);
if (!existsSync(build)) throw new Error(`There is no library at ${build}. Name the dist/index.cjs of a build.`);

const totals = { calls: 0, faults: 0, violations: 0 };
const isEnough = () => totals.calls >= Number(values.calls) && totals.faults >= Number(values.faults);
for (let index = 0; totals.violations === 0 && (index < names.length || !isEnough()); index++) {
  const [setup, seed] = [names[index % names.length], Number(values.seed) + index];
  const [seconds, rate, faults] = [Number(values.seconds), Number(values.rate), new RegExp(values.only)];
  const round = await playRound({ setup, seed, seconds, rate, faults, build });
  const counts = tally(round);
  tally(round, totals);
  console.log(
    `${setup}, seed ${seed}: ${counts.calls} calls, ${counts.faults} faults, ${counts.violations} violations`,
  );
  if (counts.violations > 0) console.log(describeViolations(round));
}
for (const [name, count] of Object.entries(totals).sort()) console.log(`${String(count).padStart(10)}  ${name}`);
process.exitCode = totals.violations > 0 ? 1 : 0;

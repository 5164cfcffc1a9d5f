import { resolve } from "node:path";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: "string", default: "1" },
    rounds: { type: "string", default: "5" },
    only: { type: "string", default: "" },
    count: { type: "string", default: "5000000" },
    against: { type: "string" },
    profile: { type: "boolean", default: false },
  },
});

export const settings = {
  ...values,
  suites: positionals,
  seconds: Number(values.seconds),
  rounds: Number(values.rounds),
  count: Number(values.count),
  // npm runs a script in the package's folder, and says in INIT_CWD where it was called.
  against: values.against && resolve(process.env.INIT_CWD ?? "", values.against),
};

/** Whether --only lets this case run. */
export const isChosen = (label) => new RegExp(settings.only).test(label);

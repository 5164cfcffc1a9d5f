import type { Command } from "commander";
import type { OnceOptions } from "../../core/index.js";
import { guardingCommand } from "../guarded.js";
import { examples } from "../help.js";

export function addOnce(program: Command): void {
  guardingCommand<OnceOptions>(program, "once", (guard, key, work, { lease, keep, wait, onCrash, fingerprint }) =>
    guard.once(key, work, { lease, keep, wait, onCrash, fingerprint }),
  )
    .description("Run a command unless its key is running or has already succeeded")
    .option("--keep <duration>", "how long a success is remembered (default: 30d)")
    .option("--wait <duration>", "how long to wait for a run in progress (default: 0s)")
    .option("--on-crash <retry|hold>", "after a crash, let the next call run it, or hold it (default: retry)")
    .option("--fingerprint <text>", "refuse the key if it was used with other text")
    .addHelpText(
      "after",
      examples(
        ["Send each day's report once", 'onceguard once "report-$(date +%F)" -- ./report.sh'],
        ["Alert at most once an hour", "onceguard once disk-full --keep 1h -- ./page-oncall.sh"],
        ["Never repeat a payout that crashed halfway", "onceguard once payout-4711 --on-crash hold -- ./pay.sh 4711"],
      ),
    );
}

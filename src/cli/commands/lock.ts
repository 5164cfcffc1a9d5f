import type { Command } from "commander";
import type { LockOptions } from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { guardingCommand } from "../guarded.js";
import { examples } from "../help.js";

export function addLock(program: Command): void {
  guardingCommand<LockOptions>(program, "lock", (guard, key, work, { lease, wait, limit }) =>
    guard.lock(key, work, { lease, wait, limit }),
  )
    .description("Run a command while holding a lock")
    .option("--wait <duration>", "how long to wait in turn (default: 0s)")
    .option("--limit <count>", "how many may hold the lock together (default: 1)", wholeNumber)
    .addHelpText(
      "after",
      examples(
        ["Skip this backup if the last is still going", "onceguard lock backup -- ./backup.sh"],
        ["Deploy one after another, in order of arrival", "onceguard lock deploy --wait 10m -- ./deploy.sh"],
        ["At most three encoders at a time", "onceguard lock encode --limit 3 --wait 1h -- ffmpeg -i in.mov out.mp4"],
      ),
    );
}

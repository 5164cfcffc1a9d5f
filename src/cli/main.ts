import "./setup.js";
import { Command } from "commander";
import { version } from "../../package.json";
import { addAudit } from "./commands/audit.js";
import { addBackup, addRestore } from "./commands/backup.js";
import { addDeadLetters } from "./commands/dead-letters.js";
import { addDoctor } from "./commands/doctor.js";
import { addErase } from "./commands/erase.js";
import { addListen } from "./commands/listen.js";
import { addLocalRedis } from "./commands/local-redis.js";
import { addLock } from "./commands/lock.js";
import { addOnce } from "./commands/once.js";
import { addPop } from "./commands/pop.js";
import { addPublish } from "./commands/publish.js";
import { addPush } from "./commands/push.js";
import { addReset } from "./commands/reset.js";
import { addSchedule } from "./commands/schedule.js";
import { addServe } from "./commands/serve.js";
import { addStatus } from "./commands/status.js";
import { addTrack } from "./commands/track.js";
import { addSharedFlags } from "./connection.js";
import { exitWith, withoutLogins } from "./exit.js";
import { examples } from "./help.js";
import { write } from "./output.js";
import { refusePlaceholders } from "./settings.js";

const program = new Command("onceguard")
  .description("Run-once guards, locks and schedules that never overlap, on Redis or Valkey.")
  .version(version)
  .enablePositionalOptions()
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .configureOutput({
    writeOut: (text) => void write(text).catch(exitWith),
    outputError: (message, writeError) => writeError(withoutLogins(message)),
  })
  .showHelpAfterError("Add --help for usage and examples.")
  .hook("preAction", (_, command) => refusePlaceholders(command))
  .exitOverride();

addOnce(program);
addLock(program);
addSchedule(program);
addStatus(program);
addReset(program);
addErase(program);
addAudit(program);
addPush(program);
addPop(program);
addPublish(program);
addListen(program);
addDeadLetters(program);
addTrack(program);
addServe(program);
addDoctor(program);
addBackup(program);
addRestore(program);
addLocalRedis(program);
addSharedFlags(program);

program.addHelpText(
  "after",
  `${examples(
    ["Send each day's report once, however often this is called", 'onceguard once "report-$(date +%F)" -- ./report.sh'],
    ["Never run two backups together", "onceguard lock backup -- ./backup.sh"],
    ["See what is running or stuck", "onceguard status"],
  )}

Exit status:
  the command's own when it ran, 0 for a duplicate, 75 for running, busy or held,
  69 when Redis is unavailable, 2 for a wrong call`,
);

program.parseAsync().catch(exitWith);

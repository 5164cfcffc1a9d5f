import { type Command, Option } from "commander";
import { checkScheduleOptions, invalid, type ScheduleOptions, shown } from "../../core/index.js";
import { guardedCommand } from "../arguments.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { notice, printJson, remark, wantsJson } from "../output.js";
import { runCommand } from "../run/run-command.js";
import { FORWARDED, STOPPING } from "../run/signals.js";

const STEPS = ["pause", "resume", "runNow", "remove"] as const;
type Step = (typeof STEPS)[number];
type Flags = ScheduleOptions & Partial<Record<Step | "leaveBackground", true>>;

const RUN_FLAGS = ["every", "cron", "timezone", "overlap", "missed", "lease", "onCrash", "leaveBackground"];

/** What to tell the operator, and the exit status. */
const OUTCOMES = {
  paused: ["is paused.", 0],
  resumed: ["is resumed.", 0],
  requested: ["will run now, in one of the processes that run it.", 0],
  queued: ["will run once its present run has ended or is reset.", 0],
  removed: ["is removed.", 0],
  running: ["is running, so it was not removed.", EXIT.tryLater],
  held: ["is held, so it was not removed. Free it with `onceguard reset`.", EXIT.tryLater],
  changed: ["is in use again, so it was not removed.", EXIT.tryLater],
  absent: ["does not exist in this namespace.", EXIT.failed],
} as const;

export function addSchedule(program: Command): void {
  const command = program
    .command("schedule")
    .description("Run a command on a schedule, never beside its last run")
    .usage("NAME [options] -- COMMAND...")
    .argument("<name>", "processes that use the same name share the schedule")
    .argument("[command...]", "the program and its arguments; no shell is involved")
    .option("--every <duration>", "an interval, from 100ms up")
    .option("--cron <expression>", "five fields, or six with seconds first")
    .option("--timezone <zone>", "the zone of --cron, such as Europe/Berlin (default: UTC)")
    .option("--overlap <skip|queue>", "drop a tick that comes during a run, or keep one (default: skip)")
    .option("--missed <skip|latest>", "after downtime, wait for the next tick or run the last (default: skip)")
    .option("--lease <duration>", "how long a crashed run blocks the schedule; renewed while it runs (default: 30s)")
    .option("--on-crash <retry|hold>", "after a crash, go on or wait for a person (default: retry)")
    .option("--leave-background", "do not wait for what the command leaves running when it exits")
    .addHelpText(
      "after",
      examples(
        ["Poll every 5 seconds, from as many machines as you like", "onceguard schedule poll --every 5s -- ./poll.sh"],
        [
          "Back up each night, and catch up after downtime",
          'onceguard schedule backup --cron "30 2 * * *" --timezone Europe/Berlin --missed latest -- ./backup.sh',
        ],
        ["Ask for an extra run", "onceguard schedule backup --run-now"],
      ),
    )
    .action((name: string, words: string[], flags: Flags) => {
      const step = STEPS.find((candidate) => flags[candidate]);
      if (step === undefined) return runSchedule(command, name, flags);
      if (words.length > 0) throw invalid("--pause, --resume, --run-now and --remove take no command.");
      return operate(command, name, step);
    });

  for (const option of [
    new Option("--pause", "drop ticks in every process until --resume"),
    new Option("--resume", "end a pause"),
    new Option("--run-now", "ask for one extra run"),
    new Option("--remove", "forget a schedule that no process runs any more"),
  ]) {
    const others = STEPS.filter((step) => step !== option.attributeName());
    command.addOption(option.conflicts([...RUN_FLAGS, ...others]).helpGroup("Instead of a command:"));
  }
}

async function runSchedule(command: Command, name: string, flags: Flags): Promise<void> {
  const argv = guardedCommand(command);
  const { every, cron, timezone, overlap, missed, lease, onCrash, leaveBackground } = flags;
  const options = { every, cron, timezone, overlap, missed, lease, onCrash };
  await checkScheduleOptions(options);

  await withGuard(command, async (guard) => {
    // A running command gets the signal too, and its outcome is recorded before we end.
    const stopped = new Promise<void>((stop) => {
      for (const signal of FORWARDED) process.on(signal, () => STOPPING.includes(signal) && stop());
    });
    const job = await guard.schedule(name, options, (context) =>
      runCommand(argv, context, { key: name, leaveBackground, env: { ONCEGUARD_TICK: context.tick.toISOString() } }),
    );
    try {
      const state = await guard.schedule.inspect(name);
      if (wantsJson(command)) await printJson(state);
      else if (state.status === "held") notice(`Schedule ${shown(name)} is held until \`onceguard reset\` frees it.`);
      else if (state.status !== "absent") {
        remark(command, `Schedule ${shown(name)} ${state.paused ? "is paused" : `next ticks at ${state.nextTick}`}.`);
      }
      await stopped;
    } finally {
      await job.stop();
    }
  });
}

async function operate(command: Command, name: string, step: Step): Promise<void> {
  const { status } = await withGuard<{ status: keyof typeof OUTCOMES }>(command, (guard) => guard.schedule[step](name));
  const [text, exitStatus] = OUTCOMES[status];
  if (wantsJson(command)) await printJson({ name, status });
  else if (exitStatus === 0) remark(command, `Schedule ${shown(name)} ${text}`);
  else notice(`Schedule ${shown(name)} ${text}`);
  process.exitCode = exitStatus;
}

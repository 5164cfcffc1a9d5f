import { type Command, Option } from "commander";
import { type Guard, invalid, type OnceguardError } from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { withGuard } from "../connection.js";
import { examples } from "../help.js";
import { notice, remark, write } from "../output.js";
import { onStopSignal } from "../stopping.js";
import { nullOutput, valueFormat } from "../values/format.js";

interface Flags {
  list?: boolean;
  max?: number;
  pattern?: boolean;
  sharded?: boolean;
  maxBuffered?: number;
  maxBufferedSize?: string;
  side?: "left" | "right";
  lease?: string;
  maxAttempts?: number;
  pollInterval?: string;
  atMostOnce?: boolean;
}

interface Source {
  done: Promise<void>;
  /** With `drain`, what has been received and cannot be given back is printed first. */
  stop(drain: boolean): Promise<void>;
}

type Print = (value: string, record: object) => Promise<void>;

/** How many lines are written together. If that write fails, it costs each of a list's values an attempt. */
const AT_ONCE = 32;
const atOnce = ({ max = AT_ONCE }: Flags): number => Math.min(max, AT_ONCE);

const forChannel = (flags: string, help: string): Option =>
  new Option(flags, help).conflicts("list").helpGroup("For a channel:");
const forList = (flags: string, help: string): Option => new Option(flags, help).helpGroup("With --list:");

export function addListen(program: Command): void {
  program
    .command("listen")
    .description("Print a channel's messages or a list's values as they come")
    .argument("<name>", "the channel, or with --list the list's key")
    .option("--list", "consume a list; a value is acknowledged once its line is written")
    .option("-n, --max <count>", "end after this many", wholeNumber)
    .addOption(nullOutput())
    .addOption(forChannel("--pattern", "take the name as a glob"))
    .addOption(forChannel("--sharded", "use sharded Pub/Sub"))
    .addOption(forChannel("--max-buffered <count>", "messages kept for a slow reader").argParser(wholeNumber))
    .addOption(forChannel("--max-buffered-size <size>", "the same limit by size (default: 16mb)"))
    .addOption(forList("--side <side>", "the end to take from (default: right)").choices(["left", "right"]))
    .addOption(forList("--lease <duration>", "how soon a value is free again after a crash (default: 30s)"))
    .addOption(forList("--max-attempts <count>", "deliveries before the dead letters").argParser(wholeNumber))
    .addOption(forList("--poll-interval <duration>", "the pace where the list must be polled"))
    .addOption(forList("--at-most-once", "acknowledge before writing, so that a crash loses rather than repeats"))
    .addHelpText(
      "after",
      examples(
        ["Watch every order event, with its channel", "onceguard listen 'orders.*' --pattern --json"],
        ["Wait for one job", "onceguard listen jobs --list -n 1"],
      ),
    )
    .action((name: string, flags: Flags, command: Command) => {
      const { list, max, side, lease, maxAttempts, pollInterval, atMostOnce } = flags;
      if (max === 0) throw invalid("--max must be at least 1.");
      if (!list && (side ?? lease ?? maxAttempts ?? pollInterval ?? atMostOnce) !== undefined) {
        throw invalid("--side, --lease, --max-attempts, --poll-interval and --at-most-once need --list.");
      }
      return withGuard(command, (guard) => listen(guard, name, flags, command), { onWarning });
    });
}

/** A failed write is reported once, at the end. */
function onWarning({ code, message }: OnceguardError): void {
  if (code !== "HANDLER_FAILED") notice(message);
}

async function listen(guard: Guard, name: string, flags: Flags, command: Command): Promise<void> {
  const format = valueFormat(command);
  let left = flags.max ?? Number.POSITIVE_INFINITY;
  let writeFault: unknown;
  let started: Source | undefined;

  const starting = (flags.list ? fromList : fromChannel)(guard, name, flags, async (value, record) => {
    // The last value stops the source before any other can end and make room for one too many.
    const source = started ?? (await starting);
    if (--left === 0) void source.stop(false);
    await write(format(value, record)).catch((error: unknown) => {
      writeFault = error;
      void source.stop(false);
      throw error;
    });
  });
  const source = await starting;
  started = source;
  onStopSignal(() => void source.stop(true));
  remark(command, `Listening to the ${flags.list ? "list" : "channel"} ${JSON.stringify(name)}.`);
  await source.done;
  if (writeFault) throw writeFault;
}

async function fromChannel(guard: Guard, name: string, flags: Flags, print: Print): Promise<Source> {
  const { pattern, sharded, maxBuffered, maxBufferedSize } = flags;
  const options = { pattern, sharded, maxBuffered, maxBufferedSize, concurrency: atOnce(flags) };
  const listener = await guard
    .channel(name)
    .listen((message, { channel }) => print(message, { channel, message }), options);
  return { done: listener.done, stop: (drain) => listener.stop({ drain }) };
}

async function fromList(guard: Guard, name: string, flags: Flags, print: Print): Promise<Source> {
  const { side, lease, maxAttempts, pollInterval } = flags;
  // A value that is acknowledged first cannot be given back, so only one is in hand at a time.
  const mode = flags.atMostOnce ? { delivery: "at-most-once" as const } : { concurrency: atOnce(flags) };
  const options = { side, lease, maxAttempts, pollInterval, ...mode };
  const consumer = await guard.list(name).consume((value, { attempt }) => print(value, { value, attempt }), options);
  return { done: consumer.done, stop: () => consumer.stop() };
}

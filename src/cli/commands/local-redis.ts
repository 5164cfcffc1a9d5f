import type { Command } from "commander";
import { invalid, parseSize } from "../../core/index.js";
import { closeLocalRedis, LEAST_LIMIT, openLocalRedis } from "../../local-redis/index.js";
import { examples } from "../help.js";
import { notice, printJson, printLine, remark, wantsJson } from "../output.js";

function memoryLimit(size: string): number {
  const bytes = parseSize(size, "--max-memory");
  if (bytes < LEAST_LIMIT) throw invalid(`--max-memory must be at least ${LEAST_LIMIT / 1024 ** 2}mb.`);
  return bytes;
}

export function addLocalRedis(program: Command): void {
  const localRedis = program
    .command("local-redis")
    .description("Start or stop this machine's private server")
    .addHelpText(
      "after",
      examples(
        ["Stop it; its history stays, and the next command starts it again", "onceguard local-redis stop"],
        ["Give it more memory, now and at every later start", "onceguard local-redis start --max-memory 4gb"],
        ["Let a program that uses the library share it", 'REDIS_URL="$(onceguard local-redis start)" node app.js'],
      ),
    );

  localRedis
    .command("start")
    .description("Start it unless it is running, and print its address")
    .option("--max-memory <size>", "set its memory limit, which is kept (at first: 1gb, or a quarter of the machine's)")
    .action(async ({ maxMemory }: { maxMemory?: string }, command: Command) => {
      const address = await openLocalRedis(notice, maxMemory === undefined ? undefined : memoryLimit(maxMemory));
      await (wantsJson(command) ? printJson({ address }) : printLine(address));
    });

  localRedis
    .command("stop")
    .description("Stop it and keep its data")
    .action(async (_, command: Command) => {
      const stopped = await closeLocalRedis();
      if (wantsJson(command)) await printJson({ stopped });
      else remark(command, stopped ? "The private server has stopped." : "The private server is not running.");
    });
}

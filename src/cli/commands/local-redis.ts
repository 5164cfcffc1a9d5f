import type { Command } from "commander";
import { closeLocalRedis, openLocalRedis } from "../../local-redis/index.js";
import { examples } from "../help.js";
import { notice, printJson, printLine, remark, wantsJson } from "../output.js";

export function addLocalRedis(program: Command): void {
  const localRedis = program
    .command("local-redis")
    .description("Start or stop this machine's private server")
    .addHelpText(
      "after",
      examples(
        ["Stop it; its history stays, and the next command starts it again", "onceguard local-redis stop"],
        ["Let a program that uses the library share it", 'REDIS_URL="$(onceguard local-redis start)" node app.js'],
      ),
    );

  localRedis
    .command("start")
    .description("Start it unless it is running, and print its address")
    .action(async (_, command: Command) => {
      const address = await openLocalRedis(notice);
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

import type { Command } from "commander";
import { advisedFindings } from "../../local-redis/index.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { printJson, wantsJson } from "../output.js";
import { printTable } from "../table.js";

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("Check the server for settings that weaken the guarantees")
    .addHelpText(
      "after",
      `\nExits with 1 if it finds a problem; warnings leave the status 0.\n${examples([
        "Check a server before relying on it",
        "onceguard doctor --redis rediss://cache.example.com:6380",
      ])}`,
    )
    .action(async (_, command: Command) => {
      const findings = advisedFindings(await withGuard(command, (guard) => guard.doctor()));
      if (findings.some(({ level }) => level === "problem")) process.exitCode = EXIT.failed;
      if (wantsJson(command)) return printJson({ findings });
      return printTable(
        findings.flatMap(({ level, check, summary, advice }) => [
          [level, check, summary],
          ...(advice ? [["", "", `To do: ${advice}`]] : []),
        ]),
      );
    });
}

import type { Command } from "commander";
import { type EraseOutcome, type Key, keyText, parseKey } from "../../core/index.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { printJson, printLine, wantsJson } from "../output.js";

const SENTENCES: Record<EraseOutcome["status"], string> = {
  erased: "was erased, and keeps its status.",
  absent: "has nothing to erase.",
  running: "was left alone: it is still running. Erase it when it has finished.",
  crashed: "was left alone: it has crashed. Settle it with onceguard reset first.",
  held: "was left alone: it is held. Settle it with onceguard reset first.",
};

export function addErase(program: Command): void {
  program
    .command("erase")
    .description("Remove a once key's result, link and fingerprint, while it stays done")
    .argument("<key>", "a once key", parseKey)
    .addHelpText("after", examples(["Forget what was stored, but never run it again", "onceguard erase signup-4711"]))
    .action(async (key: Key, _flags: unknown, command: Command) => {
      const { status } = await withGuard(command, (guard) => guard.once.erase(key));
      if (status !== "erased" && status !== "absent") process.exitCode = EXIT.tryLater;
      if (wantsJson(command)) await printJson({ key: keyText(key), status });
      else await printLine(`${keyText(key)} ${SENTENCES[status]}`);
    });
}

import type { Command } from "commander";
import type { PublishOptions } from "../../core/index.js";
import { examples } from "../help.js";
import { addInputFlags, sendInput } from "../values/send.js";

export function addPublish(program: Command): void {
  addInputFlags(program.command("publish").description("Send messages to a channel").argument("<name>", "the channel"))
    .option("--sharded", "use sharded Pub/Sub")
    .addHelpText(
      "after",
      examples(
        ["Send one message", "onceguard publish news hello"],
        ["Send each new line of a log", "tail -F app.log | onceguard publish logs"],
      ),
    )
    .action((name: string, given: string[], { sharded }: PublishOptions, command: Command) =>
      sendInput(command, given, {
        send: (guard, values, failFast) => guard.channel(name).publish(values, { sharded, failFast }),
        summary: (count, { subscriberCount }) => `Published ${count}. Subscribers: ${subscriberCount}.`,
      }),
    );
}

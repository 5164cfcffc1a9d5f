import { PassThrough } from "node:stream";
import { z } from "zod";
import type { Channel, ListenOptions, OnceguardError } from "../../core/index.js";
import type { Backlog } from "./backlogs.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";
import { EVENTS, serverEvent } from "./stream.js";

const { name, row } = field;
/** For each client. Past it, messages are dropped and the client is told of the gap. */
const MAX_BUFFERED = "4mb";

export function channelEndpoints(api: Endpoints): void {
  api.call("/v1/channel/publish", {
    summary: "Publish strings on a channel",
    input: { name, messages: field.strings, sharded: z.boolean().optional(), failFast: z.boolean().optional() },
    output: z.object({ rows: z.array(row.extend({ subscriberCount: z.int().nullable() })) }),
    large: { expected: ({ messages }) => messages.length * field.ROW_BYTES },
    run: async (guard, { name, messages, ...options }) => ({
      rows: await guard.channel(name).publish(messages, options),
    }),
  });

  api.stream("/v1/channel/listen", {
    summary: "Listen as server-sent events: `message`, and `warning` for a gap. The answer begins once subscribed",
    input: { name, pattern: field.queryFlag, sharded: field.queryFlag },
    output: z.object({ channel: z.string(), message: z.string() }),
    format: EVENTS,
    run: (guard, { name, ...options }, signal, { backlog }) => eventsOf(guard.channel(name), options, signal, backlog),
  });
}

async function* eventsOf(
  channel: Channel,
  options: ListenOptions,
  signal: AbortSignal,
  backlog: Backlog,
): AsyncGenerator<string> {
  const events = new PassThrough({ encoding: "utf8", signal }).on("error", () => {});
  let release = (): void => {};
  events.once("close", () => release());

  // The handler waits for the client, so that what piles up does so in the listener's bounded buffer.
  const handler = (message: string, { channel }: { channel: string }): Promise<void> | undefined => {
    if (events.destroyed || events.write(serverEvent("message", { channel, message }))) return undefined;
    return new Promise((resolve) => {
      release = resolve;
      events.once("drain", resolve);
    });
  };
  const onWarning = ({ code, message, value }: OnceguardError): void => {
    if (!events.destroyed) events.write(serverEvent("warning", { code, detail: message, value }));
  };

  const listener = await channel.listen(handler, { ...options, maxBufferedSize: MAX_BUFFERED, onWarning });
  backlog.bytes = () => listener.bufferedSize + events.writableLength + events.readableLength;
  listener.done.then(
    () => events.end(),
    (error: Error) => events.destroy(error),
  );
  try {
    yield "";
    yield* events;
  } finally {
    events.destroy();
    await listener.stop();
  }
}

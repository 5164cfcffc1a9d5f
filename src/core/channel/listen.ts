import { isUtf8 } from "node:buffer";
import type { Engine } from "../engine/engine.js";
import { literalPattern } from "../engine/scan.js";
import { invalid, messageOf, OnceguardError } from "../errors.js";
import { awaitStop, HandlerCall } from "../handler-call.js";
import { callable, flag, integer, optional, optionsReader } from "../options.js";
import { parseSize } from "../size.js";
import { Inbox } from "./inbox.js";
import { Losses } from "./losses.js";
import type { Listener, ListenOptions, MessageHandler } from "./types.js";

const readOptions = optionsReader("listen", {
  pattern: flag(),
  sharded: flag(),
  concurrency: integer(1, { max: 10_000 }),
  maxBuffered: integer(10_000, { min: 0 }),
  maxBufferedSize: (given: unknown = "16mb", name) => parseSize(given, name),
  onWarning: optional(callable<(warning: OnceguardError) => void>),
});
const readStop = optionsReader("stop", { drain: flag() });

export async function listen(
  engine: Engine,
  name: string,
  handler: MessageHandler,
  options?: ListenOptions,
): Promise<Listener> {
  callable(handler, "The handler");
  const { pattern, sharded, onWarning = engine.warn, ...limits } = readOptions(options);
  if (pattern && sharded) throw invalid("Sharded Pub/Sub has no patterns: choose pattern or sharded.");
  const { channelPrefix } = engine.connection;

  function warn(warning: OnceguardError): void {
    try {
      onWarning(warning);
    } catch (thrown) {
      engine.warn(thrown);
    }
  }

  const losses = new Losses(name, warn);
  async function handle(message: string, channel: string): Promise<void> {
    const call = new HandlerCall([engine, inbox]);
    try {
      await call.start(handler, message, { channel });
    } catch (cause) {
      const text = `The handler of channel ${JSON.stringify(channel)} threw: ${messageOf(cause)}`;
      warn(new OnceguardError("HANDLER_FAILED", text, { cause, value: message }));
    }
    call.end();
  }
  const inbox: Inbox = new Inbox(limits, handle);

  let isStopping = false;
  let missedSince = new Date();
  let requestStop: (refusal?: OnceguardError) => void;
  const stopRequested = new Promise<OnceguardError | undefined>((resolve) => {
    requestStop = resolve;
  });

  async function stop(stopOptions?: { drain?: boolean }): Promise<void> {
    const { drain } = readStop(stopOptions);
    isStopping = true;
    losses.stopped(drain ? 0 : inbox.clear());
    requestStop();
    await ended;
  }

  // Registered before subscribing, so that a guard that closes meanwhile waits for this listener too.
  const unregister = engine.stopOnClose(stop);
  const subscribing = engine.connection.subscribe(
    [(pattern ? literalPattern(channelPrefix) : channelPrefix) + name],
    {
      onMessage(message, channel, bytes) {
        if (isStopping) return;
        if (message.includes("\uFFFD") && !isUtf8(bytes)) losses.notText(bytes);
        else if (!inbox.offer(message, channel.slice(channelPrefix.length), bytes.length)) losses.overflowed();
      },
      onDown({ code, message }, lastAlive) {
        missedSince = lastAlive;
        warn(new OnceguardError(code, `${message} The listener on ${JSON.stringify(name)} is reconnecting.`));
      },
      onUp: () => losses.disconnected(missedSince),
      onRefused(refusal) {
        warn(refusal);
        requestStop(refusal);
      },
    },
    pattern ? "pattern" : sharded ? "sharded" : "channel",
  );

  const done = subscribing
    .then(async (subscription) => {
      const refusal = await stopRequested;
      await subscription.close();
      await inbox.drained();
      losses.stopped(0);
      if (refusal) throw refusal;
    })
    .finally(unregister);
  // A refusal has been reported as a warning, so nobody has to be waiting for it.
  const ended = done.catch(() => {});

  await subscribing;
  return {
    done,
    stop: (stopOptions) => awaitStop(inbox, stop(stopOptions)),
    get bufferedSize() {
      return inbox.bytes;
    },
    get dropped() {
      return losses.dropped;
    },
  };
}

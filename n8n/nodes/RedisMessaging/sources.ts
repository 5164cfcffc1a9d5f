// The three things that the trigger can listen to. Each starts listening, or gives a sample for a test run.
import { setTimeout as sleep } from "node:timers/promises";
import { type IExecuteFunctions, type ITriggerFunctions, NodeOperationError } from "n8n-workflow";
import {
  type AuditEvent,
  type AuditOptions,
  type Guard,
  messageOf,
  parseDuration,
  type SinkTarget,
  trackerRecordOf,
} from "../../../src/core/index.js";
import { nodeError } from "../../shared/items.js";
import { settleAllEnded } from "../../shared/parked.js";
import { DEFAULT_LEASE } from "../../shared/properties.js";
import type { QueueTicket } from "../../shared/tickets.js";
import type { Launcher } from "../../shared/triggering.js";
import { received } from "./values.js";

export interface Settings {
  list: string;
  channel: string;
  events: "all" | "tracker";
  concurrency: number;
  options: {
    parseJson?: boolean;
    side?: "left" | "right";
    lease?: string;
    lenient?: boolean;
    maxAttempts?: number;
    backoff?: string;
    pattern?: boolean;
    sharded?: boolean;
    maxBuffered?: number;
    action?: string;
    prefix?: string;
    batchSize?: number;
    pause?: string;
  };
}

interface Source {
  start(context: ITriggerFunctions, launcher: Launcher, settings: Settings): Promise<{ stop(): Promise<void> }>;
  sample(context: IExecuteFunctions, guard: Guard, settings: Settings): Promise<object[]>;
}

const PARKED_LOOK_MS = 600_000;

/** n8n shows the error, and activates the workflow again with a back-off. */
function failTrigger(context: ITriggerFunctions): (error: unknown) => void {
  return (error) => context.emitError(nodeError(context.getNode(), error));
}

function logWarning(context: ITriggerFunctions): (error: unknown) => void {
  return (error) => context.logger.warn(`Onceguard trigger in "${context.getWorkflow().name}": ${messageOf(error)}`);
}

const list: Source = {
  async start(context, { guard, launch }, { list: name, concurrency, options }) {
    const { side, lease = DEFAULT_LEASE, maxAttempts, backoff, parseJson, lenient } = options;
    const consumer = await guard.list(name).consume(
      (value, { attempt, fence, handOver }) => {
        const terms = { kind: "list", queue: name, key: name, lease, lenient } as const;
        const ticket: QueueTicket = { ...terms, token: handOver(), fence, execution: "", origin: [0, 0] };
        return launch([{ ...received("value", value, parseJson), list: name, attempt }], ticket);
      },
      { concurrency, side, lease, maxAttempts, backoff },
    );
    consumer.done.catch(failTrigger(context));

    const look = (): Promise<void> => settleAllEnded(context, guard, "list").catch(logWarning(context));
    const timer = setInterval(look, PARKED_LOOK_MS);
    void look();
    return {
      stop() {
        clearInterval(timer);
        return consumer.stop();
      },
    };
  },

  async sample(context, guard, { list: name, options }) {
    context.addExecutionHints({
      message: "A test run leaves the value in the list.",
      type: "info",
      location: "outputPane",
    });
    for (const signal = context.getExecutionCancelSignal(); ; await sleep(500, undefined, { signal })) {
      const value = await guard.list(name).peek({ side: options.side });
      if (value !== undefined) return [{ ...received("value", value, options.parseJson), list: name, attempt: 1 }];
    }
  },
};

const channel: Source = {
  async start(context, { guard, launch }, { channel: name, concurrency, options }) {
    const { pattern, sharded, maxBuffered, parseJson } = options;
    const listener = await guard
      .channel(name)
      .listen((message, from) => launch([{ ...received("message", message, parseJson), channel: from.channel }]), {
        concurrency,
        pattern,
        sharded,
        maxBuffered,
        onWarning: logWarning(context),
      });
    listener.done.catch(failTrigger(context));
    return listener;
  },

  async sample(context, guard, { channel: name, options: { pattern, sharded, parseJson } }) {
    const first = context.helpers.createDeferredPromise<object[]>();
    context.onExecutionCancellation(() => first.resolve([]));
    const listener = await guard
      .channel(name)
      .listen(
        (message, from) => first.resolve([{ ...received("message", message, parseJson), channel: from.channel }]),
        {
          pattern,
          sharded,
          onWarning: () => {},
        },
      );
    return Promise.race([first.promise, listener.done.then(() => [])]).finally(() => listener.stop());
  },
};

function auditFilter({ events, options }: Settings): Pick<AuditOptions, "action" | "prefix"> {
  return { action: events === "tracker" ? "track" : options.action || undefined, prefix: options.prefix || undefined };
}

function auditItem(event: AuditEvent, { events }: Settings): object {
  if (events === "all") return event;
  // The one other event that passes the filter is the news of a gap.
  const record = trackerRecordOf(event) ?? { timestamp: event.time, action: event.action, status: event.outcome };
  return { ...record, eventId: event.id };
}

const audit: Source = {
  async start(context, { guard, launch }, settings) {
    const { batchSize = 1, pause = "0s" } = settings.options;
    const pauseMs = parseDuration(pause, '"Pause Between Executions"');
    const stopper = new AbortController();
    const { signal } = stopper;
    /** Events of the current write whose execution has succeeded, which a repeat of that write leaves out. */
    const handled = new Set<string>();

    const target: SinkTarget = {
      batchSize,
      prepare: async () => "",
      find: async (ids) => [...ids].filter((id) => handled.has(id)),
      isTransient: () => true,
      close: async () => {},
      async write(events, turn) {
        for (let start = 0; start < events.length; start += batchSize) {
          const batch = events.slice(start, start + batchSize);
          signal.throwIfAborted();
          turn.confirm();
          const status = await launch(batch.map((event) => auditItem(event, settings)));
          if (status !== "success" && status !== "waiting") {
            throw new NodeOperationError(context.getNode(), `the execution did not succeed (${status})`);
          }
          for (const { id } of batch) handled.add(id);
          await sleep(pauseMs, undefined, { signal }).catch(() => {});
        }
        handled.clear();
      },
    };
    const exporting = guard.audit
      .sink(`n8n/${context.getWorkflow().id}/${context.getNode().id}`)
      .export(target, { ...auditFilter(settings), since: "0s", follow: true, lease: DEFAULT_LEASE, signal })
      .catch(failTrigger(context));
    return {
      async stop() {
        stopper.abort();
        await exporting;
      },
    };
  },

  async sample(context, guard, settings) {
    const latest = { ...auditFilter(settings), newestFirst: true, limit: 1 };
    for await (const event of guard.audit.read(latest)) return [auditItem(event, settings)];
    throw new NodeOperationError(context.getNode(), "The audit log has no such event yet", {
      description: "A test run shows the newest one. Run a workflow with an Onceguard node, then try again.",
    });
  },
};

export const sources = { list, channel, audit };

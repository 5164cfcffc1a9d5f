// What the triggers share. A trigger takes a lease and keeps it while the execution waits its turn. The lease travels
// with the first item, and the trigger's `execute`, which n8n runs first wherever the execution lands, takes custody.
// From there on it is held and settled like any other, so it does not depend on the process that ran the trigger.
import { setTimeout as sleep } from "node:timers/promises";
import {
  type IDataObject,
  type IExecuteFunctions,
  type INodeExecutionData,
  type IRun,
  type ITriggerFunctions,
  type ITriggerResponse,
  NodeOperationError,
  type NodeOutput,
} from "n8n-workflow";
import { type Guard, keepTicket, renewTicket } from "../../src/core/index.js";
import { isCheckpoint } from "./checkpoint.js";
import { forbidContinuing, requireRecentN8n } from "./engine.js";
import { type Guarding, guarding } from "./guarding.js";
import { borrowGuard } from "./guards.js";
import { nodeError, passed } from "./items.js";
import { attributed, redisSettings } from "./redis.js";
import type { Ticket } from "./tickets.js";

const CLOSING_GRACE_MS = 2000;

type Carrier = INodeExecutionData & { onceguardTicket?: Ticket };

export interface Launcher {
  guard: Guard;
  /**
   * Starts an execution. Resolves to its status when it ends or parks, or to "closed" if the trigger closes first.
   * The ticket is renewed from here until the execution is over, or until `adopted` resolves.
   */
  launch(items: object[], ticket?: Ticket, adopted?: Promise<void>): Promise<string>;
}

export async function triggering(
  context: ITriggerFunctions,
  start: (launcher: Launcher) => Promise<{ stop(): Promise<void> }>,
): Promise<ITriggerResponse> {
  requireRecentN8n(context);
  let isClosed = false;
  const waiting = new Set<(status: string) => void>();
  const redis = await redisSettings(context);
  const loan = await borrowGuard(redis).catch((error) => Promise.reject(nodeError(context.getNode(), error)));

  function launch(items: object[], ticket?: Ticket, adopted?: Promise<void>): Promise<string> {
    const done = context.helpers.createDeferredPromise<IRun>();
    const ended = done.promise.then(
      (run) => run?.status ?? "error",
      () => "error",
    );
    const carriers = items.map((json): Carrier => ({ json: json as IDataObject }));
    if (ticket) {
      // In queue mode n8n may miss the end of a quick execution. The end of its lease says as much.
      const stopKeeping = keepTicket(loan.value, ticket, done.reject);
      // The execution may wait its turn for longer than the trigger stays active.
      const ownLoan = borrowGuard(redis);
      void Promise.race([ended, adopted ?? ended]).then(async () => {
        stopKeeping();
        await (await ownLoan).giveBack(isClosed);
      });
      Object.assign(carriers[0] ?? {}, { onceguardTicket: ticket });
    }
    context.emit([carriers], undefined, done);
    return new Promise((resolve) => {
      if (isClosed) return resolve("closed");
      waiting.add(resolve);
      void ended.then(resolve).then(() => waiting.delete(resolve));
    });
  }

  try {
    const running = await start({ guard: attributed(loan.value, context), launch });
    return {
      async closeFunction() {
        const stopping = running.stop();
        // Executions do not need the trigger to finish, so it waits only for those that are nearly done.
        await Promise.race([Promise.allSettled([stopping]), sleep(CLOSING_GRACE_MS, undefined, { ref: false })]);
        isClosed = true;
        for (const resolve of waiting) resolve("closed");
        await stopping.finally(() => loan.giveBack(true));
      },
    };
  } catch (error) {
    await loan.giveBack(true);
    throw nodeError(context.getNode(), error);
  }
}

/** A trigger's `execute`. For a test run n8n calls only this, and `sample` has to give the items. */
export async function arriving<T extends Ticket>(
  context: IExecuteFunctions,
  { sample, retake }: { sample(): Promise<object[]> } & Pick<Guarding<T>, "retake">,
): Promise<NodeOutput> {
  forbidContinuing(context);
  const { onceguardTicket: ticket, ...item }: Carrier = context.getInputData()[0] ?? { json: {} };
  if (!ticket && !isCheckpoint(context)) {
    if (context.getMode() !== "manual") return [context.getInputData()];
    const samples = await sample().catch((error) => Promise.reject(nodeError(context.getNode(), error)));
    return [samples.map((json) => ({ json: json as IDataObject, pairedItem: { item: 0 } }))];
  }

  return guarding<T>(context, {
    outputs: 1,
    retake,
    async run(custody, take) {
      const own = { ...(ticket as T), execution: custody.execution };
      // This also points the lease at the execution.
      if (!(await renewTicket(custody.guard, own))) {
        throw new NodeOperationError(
          context.getNode(),
          "Not started: this run was reset or passed to another execution",
        );
      }
      take(own);
      return [{ status: "fulfilled", value: passed(item) }];
    },
  });
}

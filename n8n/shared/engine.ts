// Everything that reaches past n8n's public node interface is in this file, so that a new n8n has one place to break.
// The public interface says when an execution ends, but not how, and nothing when one parks, resumes or is retried.
import {
  type IExecuteFunctions,
  type IRun,
  type IRunExecutionData,
  type ITriggerFunctions,
  NodeOperationError,
  type Workflow,
} from "n8n-workflow";

export type NodeContext = IExecuteFunctions | ITriggerFunctions;

interface Internals {
  workflow: Workflow;
  runExecutionData: IRunExecutionData;
  additionalData: {
    rootExecutionMode?: string;
    executionTimeoutTimestamp?: number;
    setExecutionStatus?(status: string): void;
    getRunExecutionData(id: string): Promise<IRunExecutionData | undefined>;
    hooks: { handlers: { workflowExecuteAfter: ((run: IRun) => unknown)[] } };
  };
}
type StartHandler = (data: IRunExecutionData, workflow: Workflow) => void;

const OLDEST_N8N = "2.33.0";
const internals = (context: NodeContext): Internals => context as unknown as Internals;
const fromN8n: NodeJS.Module["require"] = (name) => require.main?.require(name);

let hearsStarts = true;

function tooOld(context: NodeContext): NodeOperationError {
  return new NodeOperationError(context.getNode(), `This node needs n8n ${OLDEST_N8N} or later`, {
    description: "Older versions do not tell a node when its execution ends. Update n8n.",
  });
}

/** A trigger cannot look for `onExecutionFinish`. It asks n8n's own library, whose version follows n8n's. */
export function requireRecentN8n(context: ITriggerFunctions): void {
  const { version } = require("n8n-workflow/package.json") as { version: string };
  if (version.localeCompare(OLDEST_N8N, "en", { numeric: true }) < 0) throw tooOld(context);
}

/** Refuses to take a lease where nothing would ever give it back. */
export function requireExecutionEnd(context: IExecuteFunctions): void {
  const { runExecutionData, additionalData } = internals(context);
  const refuse = (message: string, description: string): never => {
    throw new NodeOperationError(context.getNode(), message, { description });
  };
  if (context.onExecutionFinish === undefined) throw tooOld(context);
  if (!context.getExecutionId() || context.isToolExecution()) {
    refuse(
      "This node cannot run as an AI or MCP tool",
      "A tool call has no end that n8n reports. Put the node in a workflow, and use that workflow as the tool.",
    );
  }
  if (!hearsStarts || !runExecutionData?.executionData || !additionalData?.hooks?.handlers?.workflowExecuteAfter) {
    refuse(
      "This node cannot tell how executions end in this version of n8n",
      "Update the n8n-nodes-onceguard package.",
    );
  }
}

/** The live state of the execution. The saved copy is absent when the workflow does not save executions. */
export function liveData(context: IExecuteFunctions): IRunExecutionData {
  return internals(context).runExecutionData;
}

/** How often the node has run before in this execution. */
export function runIndex(context: IExecuteFunctions): number {
  return liveData(context).resultData.runData[context.getExecuteData().node.name]?.length ?? 0;
}

/** With the settings of its nodes, which the public interface leaves out. */
export function workflowOf(context: IExecuteFunctions): Workflow {
  return internals(context).workflow;
}

/** n8n may file a crash in the execution's status alone, and leave its data as it was at the last Wait. */
export function hasCrashed(id: string): Promise<boolean> {
  const executions = fromN8n("@n8n/di").Container.get(fromN8n("@n8n/db").ExecutionRepository);
  return executions.exists({ where: { id, status: "crashed" } });
}

/** Reads saved executions, also from a trigger, and without keeping the caller's items alive. */
export function savedDataReader(context: NodeContext): (id: string) => Promise<IRunExecutionData | undefined> {
  return internals(context).additionalData.getRunExecutionData;
}

/** Whether a person started this from the editor: directly, through a calling workflow, or by retrying such a run. */
export function isTestRun(context: IExecuteFunctions): boolean {
  const origins = [
    context.getMode(),
    context.getExecutionContext()?.source,
    internals(context).additionalData?.rootExecutionMode,
  ];
  return origins.includes("manual") || origins.includes("evaluation");
}

/** Ends the execution as timed out before its next node starts. */
export function stopExecution(context: IExecuteFunctions): void {
  internals(context).additionalData.executionTimeoutTimestamp = Date.now();
}

/**
 * Calls `handler` when the execution ends, is cancelled or parks, before n8n saves it. The public handler comes after
 * the saving, and not at all when that fails or the execution parks.
 */
export function onLeaving(context: IExecuteFunctions, handler: (parks: boolean) => unknown): void {
  const { workflowExecuteAfter } = internals(context).additionalData.hooks.handlers;
  workflowExecuteAfter.unshift((run) => handler(Boolean(run.waitTill)));
}

/**
 * Calls `handler` before the first node of each execution that this process starts, retries or resumes. It registers
 * as n8n's own modules do. Where that fails the guards refuse to run, and the other nodes still load.
 */
export function onEveryStart(handler: StartHandler): void {
  class Listener {
    // In queue mode the main process is told too, without a workflow.
    hear({
      executionData,
      workflowInstance,
    }: {
      executionData?: IRunExecutionData;
      workflowInstance?: Workflow;
    }): void {
      if (executionData && workflowInstance) handler(executionData, workflowInstance);
    }
  }
  try {
    const { Container } = fromN8n("@n8n/di");
    const lifecycle = Container.get(fromN8n("@n8n/decorators").LifecycleMetadata);
    Container.set(Listener, new Listener());
    for (const eventName of ["workflowExecuteBefore", "workflowExecuteResume"]) {
      lifecycle.register({ handlerClass: Listener, methodName: "hear", eventName });
    }
  } catch {
    hearsStarts = false;
  }
}

/** Makes an error of this run end the execution. With "On Error: Continue", n8n would send the input down output 1. */
export function forbidContinuing(context: IExecuteFunctions): void {
  const entry = context.getExecuteData();
  entry.node = { ...entry.node, onError: "stopWorkflow", continueOnFail: false };
}

/** Undoes the wait that n8n puts an execution in when a sub-workflow that it called parks. */
export function cancelWait(context: IExecuteFunctions): void {
  const { runExecutionData, additionalData } = internals(context);
  runExecutionData.waitTill = undefined;
  additionalData.setExecutionStatus?.("running");
}

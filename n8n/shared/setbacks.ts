// An execution also succeeds when a node carried on after an error, or another guard turned an item away. The work on
// such an item is not known to have succeeded, so it must not be recorded as done.
import type { IDataObject, INode, INodeExecutionData, IRunData } from "n8n-workflow";
import { type Place, parentOf, placeName, runsBehind, tracer } from "./lineage.js";

/** A node that may have a setback without ending its execution. */
export type Fallible = Pick<INode, "name" | "type" | "onError" | "continueOnFail">;

export interface Run {
  /** Its execution, and those that it retries. */
  executions: string[];
  runData: IRunData;
  nodes: Fallible[];
}

const LOCK = "n8n-nodes-onceguard.lock";
const RUN_ONCE = "n8n-nodes-onceguard.runOnce";
const ERROR_FIELDS = ["error", "message", "details"];

/** n8n's own rule for what goes to an error output. */
function isError({ error, json }: INodeExecutionData): boolean {
  return Boolean(error || (json.error && Object.keys(json).every((field) => ERROR_FIELDS.includes(field))));
}

function continues({ onError, continueOnFail }: Fallible): boolean {
  return continueOnFail === true || (onError ?? "stopWorkflow") !== "stopWorkflow";
}

export function fallibleAmong(nodes: Record<string, INode>): Fallible[] {
  return Object.values(nodes)
    .filter((node) => node.type === LOCK || node.type === RUN_ONCE || continues(node))
    .map(({ name, type, onError, continueOnFail }) => ({ name, type, onError, continueOnFail }));
}

function isSetback(node: Fallible, item: INodeExecutionData, output: number, outputs: number, run: Run): boolean {
  if (node.type === LOCK) return output > 0;
  if (node.type === RUN_ONCE && output === 1 && item.json.onceguard) {
    // A copy that is running elsewhere, or held, may never be finished.
    const { status, link } = item.json.onceguard as IDataObject;
    return status !== "duplicate" && !run.executions.some((id) => String(link).endsWith(`/executions/${id}`));
  }
  if (node.onError === "continueErrorOutput") return output > 0 && output === outputs - 1;
  return continues(node) && isError(item);
}

/** The items that stand for a setback at this node. A loop that leads an item back to the node makes up for one. */
function setbacksAt(node: Fallible, whole: Run): Place[] {
  const { runData } = whole;
  const toEarlierTry = tracer(runData, node.name);
  const open = new Map<string, Place>();
  for (const [run, task] of (runData[node.name] ?? []).entries()) {
    const outputs = task.data?.main ?? [];
    for (const [output, items] of outputs.entries()) {
      for (const [index, item] of (items ?? []).entries()) {
        const place = { node: node.name, run, output, index };
        const parent = run > 0 && open.size > 0 && parentOf(runData, place);
        const earlier = parent && toEarlierTry(parent);
        if (earlier) open.delete(placeName(earlier));
        // A node that fails as a whole hands its input on unchanged.
        if (task.error || isSetback(node, item, output, outputs.length, whole)) open.set(placeName(place), place);
      }
    }
  }
  return [...open.values()];
}

/** The name of a node that had a setback. */
export function anySetback(run: Run): string | undefined {
  return run.nodes.find((node) => setbacksAt(node, run).length > 0)?.name;
}

/**
 * Names the node at which an item on the first output of `guard` met a setback. One that cannot be traced counts for
 * every item that may be behind it.
 */
export function setbacksBehind(guard: string, whole: Run): (run: number, index: number) => string | undefined {
  const toGuard = tracer(whole.runData, guard);
  const byItem = new Map<string, string>();
  const byRun = new Map<number, string>();
  for (const node of whole.nodes.filter(({ name }) => name !== guard)) {
    const untraced = new Set<number>();
    for (const place of setbacksAt(node, whole)) {
      const origin = toGuard(place);
      if (!origin) untraced.add(place.run);
      else if (origin.output === 0) byItem.set(`${origin.run} ${origin.index}`, node.name);
    }
    for (const run of runsBehind(whole.runData, guard, node.name, untraced)) byRun.set(run, node.name);
  }
  return (run, index) => byRun.get(run) ?? byItem.get(`${run} ${index}`);
}

// Follows items through the results of an execution.
import type { IDataObject, IRunData, IRunExecutionData, ISourceData, ITaskData } from "n8n-workflow";

/** An item's place: which output of which run of which node. */
export interface Place {
  node: string;
  run: number;
  output: number;
  index: number;
}

export function placeName({ node, run, output, index }: Place): string {
  return `${run} ${output} ${index} ${node}`;
}

/** What the execution's last node put out. */
export function outputOf({ resultData }: IRunExecutionData): IDataObject[] {
  const runs = resultData.runData[resultData.lastNodeExecuted ?? ""] ?? [];
  return runs.flatMap((task) => task.data?.main ?? []).flatMap((items) => (items ?? []).map(({ json }) => json));
}

/** The one item that this item was made from. One that merges several has none. */
export function parentOf(runData: IRunData, { node, run, output, index }: Place): Place | undefined {
  const task = runData[node]?.[run];
  const [pair, another] = [task?.data?.main?.[output]?.[index]?.pairedItem].flat();
  if (pair === undefined || another !== undefined) return undefined;
  const { item, input = 0, sourceOverwrite } = typeof pair === "number" ? { item: pair } : pair;
  const source = sourceOverwrite ?? task?.source[input];
  if (!source) return undefined;
  return {
    node: source.previousNode,
    run: source.previousNodeRun ?? 0,
    output: source.previousNodeOutput ?? 0,
    index: item,
  };
}

/** Follows an item back to `node`. Items share most of their ancestry, so each step is followed only once. */
export function tracer(runData: IRunData, node: string): (start: Place) => Place | undefined {
  const origins = new Map<string, Place | undefined>();
  return (start) => {
    const path: string[] = [];
    let place: Place | undefined = start;
    while (place && place.node !== node) {
      const id = placeName(place);
      if (origins.has(id)) {
        place = origins.get(id);
        break;
      }
      origins.set(id, undefined);
      path.push(id);
      place = parentOf(runData, place);
    }
    for (const id of path) origins.set(id, place);
    return place;
  };
}

/**
 * Where the items of one output came from. That is the run's input, except in Loop Over Items: its input is the last
 * round's result, and each item that it puts out names its own source.
 */
function sourcesOf(task: ITaskData | undefined, output: number): (ISourceData | null)[] {
  const pairs = (task?.data?.main?.[output] ?? []).flatMap(({ pairedItem }) => pairedItem);
  const named = pairs.flatMap((pair) => (typeof pair === "object" && pair.sourceOverwrite) || []);
  return named.length > 0 && named.length === pairs.length ? named : [...named, ...(task?.source ?? [])];
}

/** The runs of `guard` whose first output led to these runs of `node`. */
export function runsBehind(runData: IRunData, guard: string, node: string, starts: Set<number>): number[] {
  const runs: number[] = [];
  const seen = new Set<string>();
  const sources = [...starts].flatMap((run) => runData[node]?.[run]?.source ?? []);
  // This loop also visits what it appends.
  for (const source of sources) {
    if (!source) continue;
    const { previousNode, previousNodeRun: run = 0, previousNodeOutput: output = 0 } = source;
    const id = `${run} ${output} ${previousNode}`;
    if (seen.has(id)) continue;
    seen.add(id);
    if (previousNode !== guard) for (const next of sourcesOf(runData[previousNode]?.[run], output)) sources.push(next);
    else if (output === 0) runs.push(run);
  }
  return runs;
}

/** For each item on the first output of `guard`: what the last node that worked on it made of it. */
export function outputByOrigin(data: IRunExecutionData, guard: string): (run: number, index: number) => IDataObject[] {
  const { runData } = data.resultData;
  const trace = tracer(runData, guard);
  const tasks = Object.entries(runData).flatMap(([node, runs]) => runs.map((task, run) => ({ node, run, task })));
  const latest = new Map<string, { task: ITaskData; items: IDataObject[] }>();

  for (const { node, run, task } of tasks.sort((a, b) => b.task.executionIndex - a.task.executionIndex)) {
    for (const [output, items] of (task.data?.main ?? []).entries()) {
      for (const [index, { json }] of (items ?? []).entries()) {
        const origin = trace({ node, run, output, index });
        if (origin?.output !== 0) continue;
        const id = `${origin.run} ${origin.index}`;
        const found = latest.get(id);
        if (!found) latest.set(id, { task, items: [json] });
        else if (found.task === task) found.items.push(json);
      }
    }
  }
  return (run, index) => latest.get(`${run} ${index}`)?.items ?? [];
}

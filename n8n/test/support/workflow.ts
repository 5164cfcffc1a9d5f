// Builds workflows in the form that n8n imports.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";

const VERSIONS = {
  httpRequest: 4.2,
  webhook: 2,
  set: 3.4,
  if: 2.2,
  wait: 1.1,
  merge: 3.2,
  splitInBatches: 3,
  executeWorkflow: 1.2,
  executeWorkflowTrigger: 1.1,
  respondToWebhook: 1.4,
  code: 2,
};

export type Node = ReturnType<typeof node>;

/** One of n8n's own nodes. */
export function node(name: string, type: string, parameters: object = {}, settings: object = {}) {
  const typeVersion: number = VERSIONS[type] ?? 1;
  return { id: randomUUID(), name, type: `n8n-nodes-base.${type}`, typeVersion, parameters, ...settings };
}

export function ours(name: string, type: string, parameters: object = {}, settings: object = {}) {
  return { ...node(name, type, parameters, settings), type: `n8n-nodes-onceguard.${type}` };
}

/** A POST webhook that answers with the last node's items. */
export function webhook(parameters: object = {}) {
  const path = randomUUID();
  const defaults = { httpMethod: "POST", path, responseMode: "lastNode", responseData: "allEntries" };
  return node("Webhook", "webhook", { ...defaults, ...parameters }, { webhookId: path });
}

export const called = () => node("Called", "executeWorkflowTrigger", { inputSource: "passthrough" });
export const split = () => node("Split", "splitOut", { fieldToSplitOut: "body.items" });
/** Its output 0 is "done", and 1 is the loop. */
export const oneByOne = () => node("Loop", "splitInBatches", { batchSize: 1 });
export const set = (name: string, expression: string) =>
  node(name, "set", { mode: "raw", jsonOutput: `={{ JSON.stringify(${expression}) }}` });
/** Parks the execution until its resume address is called. */
export const longWait = (name = "Wait") =>
  node(name, "wait", { resume: "webhook", httpMethod: "POST" }, { webhookId: randomUUID() });
export const reference = (id: string) => ({ __rl: true, mode: "id", value: id });

/** A chain links its nodes in order. A number in it picks the output of the node before; `{ input }` the next one's input. */
export function workflow(...chains: (Node | number | { input: number })[][]) {
  const nodes = new Map<string, Node & { position: number[] }>();
  const connections = {};
  for (const [row, chain] of chains.entries()) {
    let [from, output, input] = ["", 0, 0];
    for (const [column, step] of chain.entries()) {
      if (typeof step === "number") output = step;
      else if ("input" in step) input = step.input;
      else {
        if (!nodes.has(step.name)) nodes.set(step.name, { ...step, position: [column * 220, row * 200] });
        if (from) {
          connections[from] ??= { main: [] };
          const { main } = connections[from];
          while (main.length <= output) main.push([]);
          main[output].push({ node: step.name, type: "main", index: input });
        }
        [from, output, input] = [step.name, 0, 0];
      }
    }
  }
  return { name: `Test ${randomUUID()}`, nodes: [...nodes.values()], connections, settings: { executionOrder: "v1" } };
}

/** A workflow file, with the named nodes replaced, as a user replaces the placeholder for their work. */
export function imported(file: string | URL, ...replacements: Node[]) {
  const { name, nodes, connections, settings } = JSON.parse(readFileSync(file, "utf8"));
  for (const replacement of replacements) {
    const index = nodes.findIndex((old) => old.name === replacement.name);
    if (index < 0) throw new Error(`${file} has no node "${replacement.name}"`);
    nodes[index] = { ...replacement, position: nodes[index].position };
  }
  return { name, nodes, connections, settings };
}

export const shipped = (name: string, ...replacements: Node[]) =>
  imported(new URL(`../../workflows/${name}.json`, import.meta.url), ...replacements);

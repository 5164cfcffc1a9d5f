import type { DeliveryQueue } from "../../delivery/queue.js";
import { Params, type Result } from "../../engine/operation.js";
import { Program } from "../../engine/program.js";
import lua from "./read.lua";

export const READ: Program = new Program(lua).unconfirmed();

export function askQueue(queue: DeliveryQueue, verb: string, fields: object = {}): Promise<Result> {
  const params = new Params({ action: `backup.${verb}`, queue: queue.id, ...fields });
  return queue.run(READ, { key: queue.id, params });
}

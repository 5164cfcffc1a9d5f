import type { Session } from "../session.js";
import type { ParamsFields, Reply } from "./operation.js";
import type { Program } from "./program.js";

/** Runs an operation that takes a cursor and answers [cursor, items] to its end in every partition. */
export async function* scanPartitions(
  session: Session,
  program: Program,
  fields: ParamsFields,
): AsyncGenerator<Reply[]> {
  const params = session.params(fields);
  for (const partition of (await session.engine.open()).partitions) {
    let cursor = "0";
    do {
      const { detail } = await session.engine.run(program, { key: "scan:", params, payload: cursor }, partition);
      const [next, items] = detail as [Buffer, Reply[]];
      cursor = String(next);
      yield items;
    } while (cursor !== "0");
  }
}

/** A Redis pattern that matches just this text. */
export function literalPattern(literal: string): string {
  return literal.replace(/[*?[\]\\]/g, "\\$&");
}

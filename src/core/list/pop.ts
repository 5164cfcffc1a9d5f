import { isUtf8 } from "node:buffer";
import type { DeliveryQueue } from "../delivery/queue.js";
import { OnceguardError } from "../errors.js";
import { choice, integer, optional, optionsReader } from "../options.js";
import type { Connection } from "../redis/connection.js";
import { closed } from "../redis/faults.js";
import { parseSize } from "../size.js";
import { buryPopped, notText } from "./text.js";
import type { PopOptions } from "./types.js";

const PER_COMMAND = 100;
/** A break loses the values whose replies are on their way, so only so many are asked for at once. */
const MAX_ROUND = { values: 32 * PER_COMMAND, characters: 4 * 1024 * 1024 };
/** With `maxSize`, how many values are taken before anything is known of their size. */
const FIRST_SAMPLE = 4;

export const sideRule = choice("right", "left");
const readPop = optionsReader("pop", { side: sideRule, max: integer(1), maxSize: optional(parseSize) });
const readPeek = optionsReader("peek", { side: sideRule });

/** Connections to a server older than 6.2, where a pop takes no count. */
const uncounted = new WeakSet<Connection>();

export async function peek(queue: DeliveryQueue, options?: Pick<PopOptions, "side">): Promise<string | undefined> {
  const index = readPeek(options).side === "left" ? 0 : -1;
  const bytes = (await queue.engine.connection.callBuffer("LINDEX", [queue.name, index])) as Buffer | null;
  if (bytes === null || isUtf8(bytes)) return bytes?.toString();
  throw notText(queue, bytes, "It is next in line, and taking it will make it a dead letter.");
}

/** Removes and returns up to `max` values. If a command fails, the error's `value` has those already removed. */
export async function pop(queue: DeliveryQueue, options?: PopOptions): Promise<string[]> {
  const { side, max, maxSize } = readPop(options);
  const { connection } = queue.engine;
  if (connection.isWindingDown) throw closed();
  return connection.seeThrough(popInRounds(queue, side === "left" ? "LPOP" : "RPOP", max, maxSize));
}

async function popInRounds(queue: DeliveryQueue, command: string, max: number, maxSize?: number): Promise<string[]> {
  const { connection } = queue.engine;
  const values: string[] = [];
  let room = 0;
  let [size, largest] = [0, 1];

  // A closing guard takes no further round, since the end of its wait could cut one off.
  while (values.length < max && size < (maxSize ?? Infinity) && !connection.isWindingDown) {
    const [perCommand, before] = [uncounted.has(connection) ? 1 : PER_COMMAND, values.length];
    // Rounds grow fivefold, so that a short list costs one command and a long one few round trips.
    const fitting =
      maxSize === undefined ? Infinity : Math.min(4 * before || FIRST_SAMPLE, Math.ceil((maxSize - size) / largest));
    const wanted = Math.min(max - before, fitting, Math.max(Math.min(4 * before, room), perCommand));
    const round: Promise<unknown>[] = [];
    const faults: OnceguardError[] = [];
    const noteFault = (fault: OnceguardError): void => void faults.push(fault);
    for (let left = wanted; left > 0; left -= perCommand) {
      const count = Math.min(left, perCommand);
      round.push(
        connection.callPipelined(command, count === 1 ? [queue.name] : [queue.name, count], true).catch(noteFault),
      );
    }

    const burials: Promise<void>[] = [];
    let characters = 1;
    // Each reply is decoded while Redis works on the next.
    for (const replying of round) {
      const reply = ((await replying) ?? []) as Buffer | Buffer[];
      for (const bytes of Array.isArray(reply) ? reply : [reply]) {
        const text = bytes.toString();
        characters += text.length;
        size += bytes.length;
        largest = Math.max(largest, bytes.length);
        if (!text.includes("\uFFFD") || isUtf8(bytes)) values.push(text);
        else burials.push(buryPopped(queue, bytes).catch(noteFault));
      }
    }
    if (burials.length > 0) await Promise.all(burials);

    const [fault] = faults;
    if (fault && perCommand > 1 && fault.message.includes("wrong number of arguments")) uncounted.add(connection);
    else if (fault) {
      const outcomeUnknown = faults.some((each) => each.outcomeUnknown);
      throw new OnceguardError(fault.code, fault.message, { value: values, outcomeUnknown });
    } else if (values.length - before + burials.length < wanted) break;
    // On a Cluster each command stays alone, since one that is redirected could be overtaken.
    else if (!connection.isCluster)
      room = Math.min(Math.floor((MAX_ROUND.characters * wanted) / characters), MAX_ROUND.values);
  }
  return values;
}

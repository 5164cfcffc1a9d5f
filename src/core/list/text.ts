// Any program can push any bytes. Decoding those that are not UTF-8 would damage them, so however such a value leaves its
// list, it becomes a dead letter and is never passed on as text.
import { isUtf8 } from "node:buffer";
import type { JobReader } from "../delivery/job.js";
import { register } from "../delivery/overview.js";
import { CONSUME, DEAD_LETTERS } from "../delivery/programs.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import { releasePayload } from "../delivery/rules.js";
import type { Take } from "../delivery/take.js";
import { messageOf, OnceguardError } from "../errors.js";
import { newToken } from "../lease/token.js";
import type { ListLetter } from "./types.js";

const NOT_UTF8 = "The value is not UTF-8.";

export const readValue: JobReader<string> = (job) => (job.values[0] as Buffer).toString();

export const readLetter: JobReader<ListLetter> = (job) => {
  const bytes = job.values[0] as Buffer;
  return { value: bytes.toString(), ...(!isUtf8(bytes) && { base64: bytes.toString("base64") }) };
};

/**
 * Gives up the values of a take that are not text. If that operation fails, their leases run out and they come here
 * again.
 */
export function siftText(queue: DeliveryQueue, take: Take): Take {
  const jobs = take.jobs.filter(({ id, values }) => {
    const bytes = values[0] as Buffer;
    if (isUtf8(bytes)) return true;
    const payload = releasePayload(id, { error: NOT_UTF8, deadLetter: true });
    queue
      .run(CONSUME, { key: queue.id, params: queue.params("release"), token: take.token, payload })
      .catch(queue.engine.warn);
    warn(queue, bytes, "It goes to the list's dead letters.");
    return false;
  });
  return { ...take, jobs };
}

/** For a value that a plain pop has removed. If it cannot be stored, only the warning has its bytes, and this rejects. */
export async function buryPopped(queue: DeliveryQueue, bytes: Buffer): Promise<void> {
  try {
    const params = queue.params("bury", { action: "list.release", error: NOT_UTF8 });
    await queue.run(DEAD_LETTERS, { key: queue.id, params, token: newToken(), payload: bytes });
  } catch (cause) {
    const { message } = warn(queue, bytes, `It was popped, and could not be made a dead letter: ${messageOf(cause)}`);
    throw new OnceguardError("WRONG_TYPE", message, { cause });
  }
  warn(queue, bytes, "It goes to the list's dead letters.");
  await register(queue).catch(queue.engine.warn);
}

export function notText(queue: DeliveryQueue, bytes: Buffer, consequence: string): OnceguardError {
  return new OnceguardError("WRONG_TYPE", `A value of list ${queue.name} is not UTF-8. ${consequence}`, {
    value: bytes,
  });
}

function warn(queue: DeliveryQueue, bytes: Buffer, consequence: string): OnceguardError {
  const warning = notText(queue, bytes, consequence);
  queue.engine.warn(warning);
  return warning;
}

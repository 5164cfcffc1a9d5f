import { type Fragment, Program } from "../engine/program.js";
import { leaseLua, recordsLua } from "../lease/fragments.js";
import renewLease from "../lease/renew.lua";
import add from "./add.lua";
import deadLetters from "./dead-letters.lua";
import inspect from "./inspect.lua";
import queue from "./queue.lua";
import renew from "./renew.lua";
import retry from "./retry.lua";
import settle from "./settle.lua";
import take from "./take.lua";
import tidy from "./tidy.lua";

export const queueLua: Fragment = { lua: queue, keys: ["queues"] };
export const retryLua: Fragment = { lua: retry };

/** One program, so that a consumer's acknowledgements and its next take share a round trip. */
export const CONSUME: Program = new Program(leaseLua, recordsLua, queueLua, retryLua, { lua: take }, { lua: settle });
export const ADD: Program = new Program(recordsLua, queueLua, { lua: add });
export const RENEW: Program = new Program(leaseLua, queueLua, retryLua, { lua: renewLease }, { lua: renew });
export const INSPECT: Program = new Program(queueLua, { lua: inspect }).unconfirmed();
export const DEAD_LETTERS: Program = new Program(queueLua, { lua: deadLetters });
export const TIDY: Program = new Program(leaseLua, queueLua, retryLua, { lua: tidy });

import { Program } from "../engine/program.js";
import { Terms } from "../engine/step.js";
import { leaseLua } from "./fragments.js";
import renewLua from "./renew.lua";

/** It waits for replicas as a claim does: a lease lasts only as long as a promoted replica would say. */
export const RENEW: Program = new Program(leaseLua, { lua: renewLua });
/** The same step for a progress label, which is not worth that wait. */
export const LABEL: Program = new Program(...RENEW.fragments).unconfirmed();
export const RENEW_TERMS: Terms = new Terms({ action: "lease.renew" });

import { Params } from "../engine/operation.js";
import { Program } from "../engine/program.js";
import renewLua from "./renew.lua";

/** It waits for replicas as a claim does: a lease lasts only as long as a promoted replica would say. */
export const RENEW: Program = new Program(renewLua);
/** The same operation for a progress label, which is not worth that wait. */
export const LABEL: Program = new Program(renewLua).unconfirmed();
export const RENEW_PARAMS: Params = new Params({ action: "lease.renew" });

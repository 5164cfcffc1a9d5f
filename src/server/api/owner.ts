// The calls of an owner that are the same for each kind of lease. `subject` is the field that says what is leased.
import { z } from "zod";
import type { Guard, Renewed, RenewOptions } from "../../core/index.js";
import type { Answering } from "./endpoints.js";
import { fence, lease, progress, status, time, token } from "./fields.js";

type Call<Subject extends z.ZodRawShape, Options, Outcome> = (
  guard: Guard,
  input: z.output<z.ZodObject<Subject>> & { token: string } & Options,
) => Promise<Outcome>;

export function renewal<Subject extends z.ZodRawShape>(subject: Subject, run: Call<Subject, RenewOptions, Renewed>) {
  return {
    summary: "Extend the owner's lease",
    input: { ...subject, token, lease, progress },
    output: status("renewed").extend({ fence, expiresAt: time }),
    run,
  } as Answering;
}

export function givingUp<Subject extends z.ZodRawShape>(
  subject: Subject,
  run: Call<Subject, { hold?: boolean }, { status: "released" | "held" }>,
) {
  return {
    summary: "End the owner's run as failed",
    input: { ...subject, token, hold: z.boolean().optional().describe("Keep it for a person instead of freeing it.") },
    output: status("released", "held"),
    run,
  } as Answering;
}

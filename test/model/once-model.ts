// A once key as docs/once.md describes it. Each method changes the model and returns the answer to expect.
import { LOST } from "./support.js";

export interface Terms {
  keep: "1h" | "1ms" | "0s";
  onCrash: "retry" | "hold";
  fingerprint?: string;
}

interface Run extends Terms {
  token: string;
  fence: number;
  attempt: number;
  /** An earlier run with its fingerprint may have had its effect. */
  isDoubtful?: boolean;
}

type State =
  | { status: "free" }
  | { status: "running" | "crashed" | "held"; run: Run; isSurrendered?: boolean }
  | { status: "done" | "failed"; run: Run; value?: unknown };

export class OnceModel {
  state: State = { status: "free" };
  readonly changes: string[] = [];
  lastFence = 0;
  /** How each token ended its run, for as long as a repeat must get the same answer. */
  private readonly endings = new Map<string, string>();

  get owner() {
    const { state } = this;
    return ["running", "crashed", "held"].includes(state.status) && !state.isSurrendered ? state.run : undefined;
  }

  get view() {
    const { status, run, value } = this.state;
    return { status, ...(run && { fence: run.fence, attempt: run.attempt }), ...(status === "done" && { value }) };
  }

  /** `fence` is what the server chose, if it granted the claim. */
  claim(token: string, terms: Terms, fence: number) {
    const { status, run, value } = this.state;
    if (this.owner?.token === token) return { ...this.renew(token), status: "claimed", attempt: run.attempt };
    const differs = terms.fingerprint && run?.fingerprint && terms.fingerprint !== run.fingerprint;
    const stands = status === "crashed" ? run.keep === "1h" : status !== "failed" || run.isDoubtful;
    if (differs && stands) return { status: "mismatch", fence: run.fence };
    if (status === "running" || status === "held" || status === "done") {
      return status === "done" ? { status: "duplicate", value, fence: run.fence } : { status, fence: run.fence };
    }
    const attempt = (run?.attempt ?? 0) + 1;
    this.lastFence = Math.max(fence, this.lastFence + 1);
    const doubt = stands && run?.fingerprint && { fingerprint: run.fingerprint, isDoubtful: true };
    this.state = { status: "running", run: { ...terms, ...doubt, token, fence: this.lastFence, attempt } };
    this.log(status === "crashed" ? "recovered" : "claimed");
    return { status: "claimed", attempt, fence: this.lastFence };
  }

  renew(token: string) {
    if (this.owner?.token !== token) return LOST;
    this.state = { status: "running", run: this.owner };
    return { status: "renewed", fence: this.owner.fence };
  }

  runOut() {
    this.state = { status: this.owner.onCrash === "hold" ? "held" : "crashed", run: this.owner };
  }

  end(token: string, status: "completed" | "released" | "held", value?: unknown) {
    const run = this.owner;
    if (run?.token !== token) return this.endings.get(token) === status ? { status } : LOST;
    this.log(status === "released" ? "failed" : status);
    if (status === "held") this.state = { status, run, isSurrendered: true };
    else this.remember(status === "completed" ? "done" : "failed", value);
    if (!(status === "completed" && run.keep === "1ms")) this.endings.set(token, status);
    return { status };
  }

  reset({ fence, status: seen, to, value }) {
    const { status, run } = this.state;
    if (run === undefined) return { status: "absent" };
    if (run.fence !== fence) return { status: "changed" };
    if (seen === undefined ? status === "done" : seen !== status) return { status: "changed" };
    if (status === "done" && to === "done" && value === undefined) return { status: "reset" };
    this.log(to === "done" ? "marked-done" : "freed");
    // What a person has undone is not confirmed again.
    const stands = this.endings.get(run.token) === "released" || (status === "done" && to === "done");
    if (!stands) this.endings.delete(run.token);
    run.isDoubtful = false;
    if (to === "done") this.remember("done", value);
    else if (status === "done" || status === "failed") this.state = { status: "free" };
    else this.remember("failed");
    return { status: "reset" };
  }

  private remember(status: "done" | "failed", value?: unknown) {
    const { run } = this.state;
    this.state = run.keep === "1h" ? { status, run, value } : { status: "free" };
  }

  private log(outcome: string) {
    this.changes.push(`${outcome} ${this.state.run.fence}`);
  }
}

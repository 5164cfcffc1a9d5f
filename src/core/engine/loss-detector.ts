/** How far a partition's stored state is known to have come. */
interface Mark {
  /** When the state was created; 0 if there is none. */
  createdAt: number;
  /** How many events it had logged. */
  events: number;
  /** The server that said so. */
  primary: string;
}

const NOTHING: Mark = { createdAt: 0, events: 0, primary: "" };

/** Notices a server that shows less than it has shown before: it came back empty, or without its latest writes. */
export class LossDetector {
  known: Mark = NOTHING;
  /** The primary before that of `known`. One of a guard's connections may still be talking to it. */
  private replaced: string | undefined;

  /**
   * Takes in a reply, and returns whether it reveals a loss that is not yet known. Replies can overtake each other, so
   * one is compared with what was `known` when its batch left. `isLasting`: a failover would keep what it shows.
   */
  reveals(knownBefore: Mark, seen: Mark, isLasting: boolean): boolean {
    if (!isLasting && seen.primary === this.replaced) return false;
    if (this.known.createdAt !== knownBefore.createdAt || this.known.events < knownBefore.events) return false;
    const isLoss =
      knownBefore.createdAt !== 0 && (seen.createdAt !== knownBefore.createdAt || seen.events < knownBefore.events);
    if (isLoss) this.known = NOTHING;
    if (isLasting && seen.createdAt !== 0 && seen.events >= this.known.events) {
      if (seen.primary !== this.known.primary && this.known !== NOTHING) this.replaced = this.known.primary;
      this.known = seen;
    }
    return isLoss;
  }
}

/** How far a partition's stored state is known to have come. */
interface Mark {
  /** When the state was created; 0 if there is none. */
  born: number;
  /** How many events it had logged. */
  events: number;
}

const NOTHING: Mark = { born: 0, events: 0 };

/** Notices a server that shows less than it has shown before: it came back empty, or without its latest writes. */
export class Watermark {
  known: Mark = NOTHING;

  /**
   * Takes in a reply, and returns whether it reveals a loss that is not yet known. Replies can overtake each other, so
   * one is compared with what was `known` when its batch left. `isLasting`: a failover would keep what it shows.
   */
  reveals(knownBefore: Mark, seen: Mark, isLasting: boolean): boolean {
    if (this.known.born !== knownBefore.born || this.known.events < knownBefore.events) return false;
    const isLoss = knownBefore.born !== 0 && (seen.born !== knownBefore.born || seen.events < knownBefore.events);
    if (isLoss) this.known = NOTHING;
    if (isLasting && seen.born !== 0 && seen.events >= this.known.events) this.known = seen;
    return isLoss;
  }
}

/** Node fires a timer that is set for longer at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/** The nearest delay that a timer takes. Whoever needs a longer one looks again when it fires. */
export function timerDelay(ms: number): number {
  return Math.min(Math.max(Math.ceil(ms), 1), LONGEST_TIMER);
}

/** The pause before another try. It doubles with each earlier failure, and is spread so that clients do not march. */
export function retryDelay(failures: number, first: number, longest: number): number {
  return Math.min(first * 2 ** failures, longest) * (1 + Math.random() / 4);
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

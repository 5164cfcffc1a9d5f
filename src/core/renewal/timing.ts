// A lease is trusted from the moment its request left, for its length less a margin. Redis counts from a later moment,
// so its holder stops trusting it before anyone else can have the key.

/** When to renew a lease that was asked for at `sentAt`. */
export function renewalDue(sentAt: number, length: number): number {
  return sentAt + length / 3;
}

export function renewalOverdue(sentAt: number, length: number): number {
  return sentAt + length / 2;
}

/** Until when a lease that was asked for at `sentAt` can be relied on. */
export function trustedUntil(sentAt: number, length: number): number {
  return sentAt + length - Math.min(length / 10, 1000);
}

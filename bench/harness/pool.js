// A peer's connections to Redis. With several, Redis answers one while Node fills another, which can be half as fast again.

export const POOL_SIZES = [1, 2, 4];

/** Opens the largest pool, and returns a function from a size to that many of its members. */
export async function openPool(open) {
  const members = await Promise.all(Array.from({ length: Math.max(...POOL_SIZES) }, open));
  return (size) => members.slice(0, size);
}

/** A caller keeps to one member, so that each connection has a batch of its own. */
export const memberFor = (lane, members) => members[lane % members.length];

/** Divides `total` as evenly as it goes into `size` whole shares. */
export const sharesOf = (total, size) => Array.from({ length: size }, (_, index) => Math.floor((total + index) / size));

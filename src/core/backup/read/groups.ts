/** Neighbours whose sizes add up to `limit` at most, or else one alone. */
export function* inGroups<T>(all: T[], sizeOf: (each: T) => number, limit: number): Generator<T[]> {
  let [group, size]: [T[], number] = [[], 0];
  for (const each of all) {
    if (group.length > 0 && size + sizeOf(each) > limit) {
      yield group;
      [group, size] = [[], 0];
    }
    group.push(each);
    size += sizeOf(each);
  }
  if (group.length > 0) yield group;
}

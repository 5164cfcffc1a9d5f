/** Steps started together share a batch to Redis. This many keeps the batches full and the backlog small. */
const AT_ONCE = 1000;

export async function eachSettled<Input, Output>(
  inputs: readonly Input[],
  step: (input: Input, index: number) => Promise<Output>,
): Promise<PromiseSettledResult<Output>[]> {
  const results: PromiseSettledResult<Output>[] = [];
  for (let start = 0; start < inputs.length; start += AT_ONCE) {
    const steps = inputs.slice(start, start + AT_ONCE).map(async (input, index) => step(input, start + index));
    results.push(...(await Promise.allSettled(steps)));
  }
  return results;
}

/** Takes every step, then throws the first fault if there was one. */
export async function allOf<Input>(inputs: readonly Input[], step: (input: Input) => Promise<unknown>): Promise<void> {
  for (const result of await eachSettled(inputs, step)) if (result.status === "rejected") throw result.reason;
}

/** Remembers the result for the latest argument. With `optionsReader`, that builds params once for a run of like calls. */
export function forLatest<In, Out>(derive: (input: In) => Out): (input: In) => Out {
  let latest: { input: In; output: Out } | undefined;
  return (input) => {
    if (latest === undefined || latest.input !== input) latest = { input, output: derive(input) };
    return latest.output;
  };
}

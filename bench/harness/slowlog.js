// How long Redis's slowest calls took, by its own clock.

/** A server's arguments for logging every call of over 0.1 ms. */
export const SLOWLOG = ["--slowlog-log-slower-than", "100", "--slowlog-max-len", "100000"];

/** The same for long runs, whose ordinary batches would push the slowest calls out of the log. */
export const SLOWLOG_OF_BULK = ["--slowlog-log-slower-than", "2000", "--slowlog-max-len", "100000"];

/** Runs `work`, and resolves to its `value` and to the `calls` that the servers logged meanwhile, slowest first. */
export async function withSlowCalls(servers, work) {
  await Promise.all(servers.map(({ client }) => client.slowlog("RESET")));
  const value = await work();
  const logs = await Promise.all(servers.map(({ client }) => client.slowlog("GET", 100_000)));
  const calls = logs.flat().map(([, , micros, [command]]) => ({ ms: micros / 1000, command: command.toUpperCase() }));
  // The reset is logged too, and takes long after a fill.
  return { value, calls: calls.filter(({ command }) => command !== "SLOWLOG").sort((a, b) => b.ms - a.ms) };
}

/** For a table, the slowest of the calls that `SLOWLOG_OF_BULK` logged, against the target of 10 ms. */
export function slowestOf(calls) {
  const over = calls.filter(({ ms }) => ms > 10).length;
  const slowest = calls.length > 0 ? `${calls[0].ms.toFixed(1)} ms, ${calls[0].command}` : "under 2 ms";
  return `${slowest} (target 10 ms: ${over === 0 ? "met" : `MISSED by ${over} calls`})`;
}

// What the connection must know of a command in order to route and time it.

export type Argument = string | number | Buffer;

/**
 * The name that decides which Cluster node gets the command. That goes for a channel too: any node can publish, but it
 * counts only its own subscribers, so both sides meet at the channel's slot.
 */
export function routingKey(command: string, args: Argument[]): string | undefined {
  return args[command === "EVALSHA" || command === "EVAL" ? 2 : 0]?.toString();
}

/** Milliseconds for which the command asks the server to hold its reply. */
export function blockingTime(command: string, args: Argument[]): number {
  if (command === "BRPOPLPUSH") return Number(args[2]) * 1000;
  return command === "WAIT" || command === "XREAD" ? Number(args[1]) : 0;
}

/** A reply of alternating names and values. */
export function fieldsOf(reply: unknown): Record<string, string> {
  const flat = reply as string[];
  return Object.fromEntries(
    flat.flatMap((name, index) => (index % 2 === 0 ? [[name, flat[index + 1] as string]] : [])),
  );
}

export function infoFields(reply: unknown): Record<string, string> {
  const lines = String(reply).matchAll(/^([^#:\r\n]+):(.*)$/gm);
  return Object.fromEntries(Array.from(lines, ([, name, value]) => [name, value]));
}

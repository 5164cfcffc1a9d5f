// Where the service listens. A flag or a variable may say so in place of the file, and is held to the same rules.
import type { z } from "zod";
import { invalid } from "../../core/index.js";
import type { Config } from "./schema.js";
import * as value from "./values.js";
import { isServiceLink } from "./variables.js";

/** `source` is the flag or the variable that gave the value. */
interface Given {
  source: string;
  value: string | undefined;
}

export function listeningOn(server: Config["server"], host: Given, port: Given): Config["server"] {
  return { ...server, host: read(value.host, host) ?? server.host, port: read(value.port, port) ?? server.port };
}

function read<Value>(kind: z.ZodType<Value>, { source, value: text = "" }: Given): Value | undefined {
  if (text.trim() === "" || isServiceLink(source, text)) return undefined;
  const { data, error } = kind.safeParse(text);
  if (error) throw invalid(`${source}: ${error.issues[0]?.message}`);
  return data;
}

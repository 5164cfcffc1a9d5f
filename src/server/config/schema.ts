// The configuration file. Options that belong to the core are passed to it as written, and checked by it.
import { existsSync } from "node:fs";
import type { z } from "zod";
import { checkConnectOptions, checkScheduleOptions, invalid, parseAddress } from "../../core/index.js";
import { checkDestination, checkSink } from "../../sinks/index.js";
import { checkWritable } from "../writable.js";
import { route } from "./route.js";
import * as value from "./values.js";

const { section, named, reading, text, word } = value;

function checkedAddress(address: string): string {
  parseAddress(address);
  return address;
}

function checkedNamespace(namespace: string): string {
  checkConnectOptions(undefined, { namespace });
  return namespace;
}

const server = section({
  host: value.host.default("127.0.0.1"),
  port: value.port.default(8479),
  maxBody: value.bytes.prefault("5mb"),
  bodyMemory: value.bytes.prefault("64mb"),
  requestTimeout: value.timeLimit.prefault("30s"),
  drain: value.timeLimit.prefault("25s"),
  logLevel: word("debug", "info", "warn", "error", "silent").default("info"),
});

const schedule = section({
  every: text.optional(),
  cron: text.optional(),
  timezone: text.optional(),
  lease: text.optional(),
  overlap: word("skip", "queue").optional(),
  missed: word("skip", "latest").optional(),
  onCrash: word("retry", "hold").optional(),
  call: value.address,
  method: word("POST", "GET", "PUT", "PATCH", "DELETE").default("POST"),
  headers: value.headers.optional(),
  body: value.freeText.optional(),
  // Giving up does not stop the workflow, and the next run could then overlap it.
  timeout: value.timeLimit.prefault("1d"),
}).transform(
  reading(async ({ call, method, headers, body, timeout, ...options }) => {
    await checkScheduleOptions(options);
    if (method === "GET" && body !== undefined) throw invalid("body does not go with the method GET.");
    return { call, method, headers, body, timeout, options };
  }),
);

const sinkIn = (folder: string, triesSinks: boolean) =>
  section({
    file: value.fileIn(folder).optional(),
    format: text.optional(),
    spreadsheet: text.optional(),
    tab: text.optional(),
    credentials: value.fileIn(folder).optional(),
    endpoint: value.textOfParts.optional(),
    prefix: text.optional(),
    action: text.optional(),
    outcome: text.optional(),
    since: text.optional(),
    lease: text.optional(),
  }).transform(
    reading(async (settings) => {
      checkSink(settings);
      if (!triesSinks) return settings;
      await checkDestination(settings);
      if (settings.file !== undefined) checkWritable(settings.file);
      return settings;
    }),
  );

/** `folder` is the file's own: a service is seldom started from there. */
export function configSchema(folder: string, triesSinks: boolean) {
  // The path is never quoted back, since people put the key itself in its place.
  const pem = value.fileIn(folder).refine(existsSync, "It must be the path of a PEM file, and no file is there.");
  return section({
    redis: value.textOfParts.transform(reading(checkedAddress)).optional(),
    tlsCa: pem.optional(),
    tlsCert: pem.optional(),
    tlsKey: pem.optional(),
    namespace: text.transform(reading(checkedNamespace)).optional(),
    server,
    routes: named(route),
    schedules: named(schedule),
    sinks: named(sinkIn(folder, triesSinks)),
  });
}

export type Config = z.output<ReturnType<typeof configSchema>>;
export type ScheduleConfig = z.output<typeof schedule>;

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { logEvents } from "../support/audit.js";
import { runCli, tempFolder } from "../support/cli.js";
import { useRedis } from "../support/guard.js";
import { startSheets } from "../support/sheets.js";

const redis = useRedis();
const cli = (...args: string[]) => runCli([...args, "--redis", redis.server.url, "--namespace", redis.namespace()]);

test("track exits with 0 only for the add that wins", async () => {
  const add = ["track", "add", "7", "--prefix", "p", "--suffix", "in_progress", "--execution", "1"];
  expect(await cli(...add)).toMatchObject({ status: 0, stdout: "7: added\n" });
  expect(await cli(...add)).toMatchObject({ status: 75, stdout: expect.stringContaining("in progress in run 1") });
  const update = await cli(..."track update 7 --prefix p --suffix completed --execution 1 --json".split(" "));
  expect(JSON.parse(update.stdout)).toMatchObject({ status: "completed", inProgressCleared: true });
  expect(await cli(...add)).toMatchObject({ status: 1 });
  expect(await cli("track", "upsert", "7")).toMatchObject({ status: 2, stderr: expect.stringContaining('"upsert"') });
});

test("track stores a value from a file that is too long for an argument", async () => {
  const [file, value] = [join(tempFolder(), "value.json"), { status: "done", text: "é".repeat(500_000) }];
  writeFileSync(file, `\uFEFF${JSON.stringify(value)}\r\n`);
  const item = ["8", "--prefix", "p", "--suffix", "completed"];
  expect(await cli("track", "update", ...item, "--value-file", file)).toMatchObject({ status: 0 });
  expect(JSON.parse((await cli("track", "check", ...item, "--json")).stdout).state).toMatchObject(value);
});

test.each([
  ["nothing", "", "as JSON"],
  ["a JSON string", '"done"\n', "object or array"],
  ["null", "null\n", "object or array"],
  ["too much", " ".repeat(5_000_000), "larger than"],
])("--value-file refuses a file that holds %s", async (_, content, cause) => {
  const file = join(tempFolder(), "value.json");
  writeFileSync(file, content);
  const refused = await cli("track", "update", "9", "--prefix", "p", "--suffix", "completed", "--value-file", file);
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
});

test("audit export takes filters, writes files and sheets, and audit sinks lists them", async () => {
  const [guard, sheets, file] = [await redis.open(), await startSheets(), join(tempFolder(), "audit.csv")];
  await Promise.all([logEvents(guard, 3, "in"), logEvents(guard, 2, "out")]);
  const sheetFlags = Object.entries(sheets.settings).flatMap(([name, value]) => [`--${name}`, value]);
  const [toFile, toSheet, wrong] = await Promise.all([
    cli("audit", "export", file, "--prefix", "in", "--json"),
    cli("audit", "export", ...sheetFlags),
    cli("audit", "export", file, "--until", "1h"),
  ]);
  expect(JSON.parse(toFile.stdout)).toEqual({ sink: file, status: "exported", exported: 3, missed: 0 });
  expect(readFileSync(file, "utf8").split("\n")).toHaveLength(5);
  expect(toSheet).toMatchObject({ status: 0, stderr: "onceguard: Exported 5 events to sheets:book.\n" });
  expect(sheets.rows).toHaveLength(6);
  expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining("--until") });
  expect((await cli("audit", "sinks")).stdout).toMatch(/sheets:book +0 +5 +0/);
});

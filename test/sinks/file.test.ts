import { appendFileSync, readFileSync, renameSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Guard, SinkTarget } from "../../src/index.js";
import { CSV_HEADER, checkSink, csvRows, exportAudit } from "../../src/sinks/index.js";
import { declareSink } from "../../src/sinks/settings.js";
import { idsIn, logEvents, loggedIds, readJsonLines } from "../support/audit.js";
import { tempFolder } from "../support/cli.js";
import { collect, latch, useRedis } from "../support/guard.js";

const redis = useRedis();
const newFile = (name = "audit.jsonl") => join(tempFolder(), name);
const patience = { timeout: 20_000 };

/** An export whose `write` is replaced by one that is given the real one to call. */
function exportWith(guard: Guard, file: string, around: (write: () => Promise<void>) => Promise<void>, options = {}) {
  const { name, target } = declareSink({ file });
  const write = target.write.bind(target);
  target.write = (...args: Parameters<SinkTarget["write"]>) => around(() => write(...args));
  return guard.audit.sink(name).export(target, options);
}

/** Ends an export after its write and before its position is saved, with the last `torn` bytes missing. */
async function crash(guard: Guard, file: string, torn: number) {
  const crashing = exportWith(guard, file, async (write) => {
    await write();
    truncateSync(file, statSync(file).size - torn);
    throw new Error("crashed");
  });
  await expect(crashing).rejects.toThrow("crashed");
}

test("each export adds what is new, and the sink's state says how far it is", async () => {
  const [guard, file] = [await redis.open(), newFile("new folder/audit.jsonl")];
  await logEvents(guard, 300);
  expect(await exportAudit(guard, { file })).toEqual({ status: "exported", exported: 300, missed: 0 });
  expect(await exportAudit(guard, { file })).toMatchObject({ exported: 0 });
  await logEvents(guard, 5, "later");
  expect(await guard.audit.sinks()).toEqual([
    { name: file, lag: 5, exported: 300, missed: 0, lastExportAt: expect.any(String) },
  ]);
  await exportAudit(guard, { file });
  expect(readJsonLines(file)).toEqual(await collect(guard.audit.read()));

  rmSync(file);
  expect(await guard.audit.sink(file).remove()).toEqual({ status: "removed" });
  expect(await exportAudit(guard, { file, prefix: "later" })).toMatchObject({ exported: 5 });
  expect(await exportAudit(guard, { file: newFile(), since: Date.now() + 60_000 })).toMatchObject({ exported: 0 });
});

test("an age in since counts from each export, not from the first with those options", async () => {
  const guard = await redis.open();
  await exportAudit(guard, { file: newFile(), since: "0s" });
  await logEvents(guard, 5);
  const loggedAt = Date.now();
  await expect.poll(Date.now).toBeGreaterThan(loggedAt + 1);
  expect(await exportAudit(guard, { file: newFile(), since: "0s" })).toMatchObject({ exported: 0 });
});

describe.each([1, 4])("after a crash between write and save, with %i partitions", (partitions) => {
  test.each([0, 1, 5000])("rows are whole and single when %i bytes were not written", async (torn) => {
    const guard = await redis.open({ partitions });
    for (const file of [newFile(), newFile("audit.csv")]) {
      await logEvents(guard, 200, `a "quoted",\nkey é ${file}`);
      await crash(guard, file, torn);
      await logEvents(guard, 100, `more\n${file}`);
      await crash(guard, file, torn);
      expect((await guard.audit.sink(file).inspect())?.lastError?.message).toContain("crashed");
      await exportAudit(guard, { file });

      const events = await collect(guard.audit.read());
      const expected = file.endsWith("csv")
        ? CSV_HEADER + csvRows(events)
        : events.map((event) => `${JSON.stringify(event)}\n`).join("");
      expect(readFileSync(file, "utf8").split("\n").sort()).toEqual(expected.split("\n").sort());
      expect(await guard.audit.sink(file).inspect()).toMatchObject({ exported: events.length, lag: 0 });
      expect(await guard.audit.sink(file).inspect()).not.toHaveProperty("lastError");
    }
  });

  test("rows in a rotated file are not written again, and those in a deleted one are", async () => {
    const [guard, file] = [await redis.open({ partitions }), newFile()];
    await logEvents(guard, 200);
    await crash(guard, file, 5000);
    renameSync(file, `${file}.1`);
    await crash(guard, file, 10);
    rmSync(file);
    await exportAudit(guard, { file });
    expect([...idsIn(`${file}.1`), ...idsIn(file)].sort()).toEqual((await loggedIds(guard)).sort());
  });
});

test("a follower goes on through a rotation and an outage, and turns a second exporter away", async () => {
  const [{ guard, proxy }, other, file] = [
    await redis.openThroughProxy({ who: "first" }),
    await redis.open(),
    newFile(),
  ];
  const following = exportAudit(guard, { file, lease: "3s" }, { follow: true });
  const state = () => other.audit.sink(file).inspect();
  await logEvents(other, 50);
  await expect.poll(state, patience).toMatchObject({ exported: 50, exporter: { who: "first" } });
  expect(await exportAudit(other, { file })).toEqual({ status: "busy", exported: 0, missed: 0 });
  expect(await other.audit.sink(file).remove()).toEqual({ status: "busy" });

  renameSync(file, `${file}.1`);
  const lost = proxy.loseNext("reply", "sink.save");
  await logEvents(other, 50, "later");
  await lost;
  await expect.poll(state, patience).toMatchObject({ lag: 0 });
  await guard.close();
  expect(await following).toMatchObject({ status: "stopped", exported: 100 });
  expect([...idsIn(`${file}.1`), ...idsIn(file)]).toEqual(await loggedIds(other));
  expect(await state()).not.toHaveProperty("exporter");
});

test("an exporter that wakes after its lease ran out writes nothing", async () => {
  const [{ guard, proxy }, other, file] = [await redis.openThroughProxy(), await redis.open(), newFile()];
  await logEvents(other, 50);
  const [paused, woken] = [latch(), latch()];
  const pause = async (write: () => Promise<void>) => {
    proxy.refuse();
    paused.open();
    await woken.opened;
    await write();
  };
  const sleeper = exportWith(guard, file, pause, { lease: "1s" });
  await paused.opened;
  // The successor has a file of its own, so that only the lease can stop the sleeper.
  expect(await exportAudit(other, { name: file, file: newFile() })).toMatchObject({ exported: 50 });
  proxy.refuse(false);
  woken.open();
  expect(await sleeper).toMatchObject({ exported: 0 });
  expect(idsIn(file)).toEqual([]);
  expect(guard.warnings).toContainEqual(expect.objectContaining({ code: "LEASE_LOST" }));
});

test("a gap is written to the sink once, and reported", async () => {
  const [guard, file] = [await redis.open(), newFile()];
  await exportAudit(guard, { file });
  await logEvents(guard, 10);
  await guard.lock.claim("kept");
  const [stream] = await redis.server.client.keys(`onceguard:{${redis.namespace()}:*}:audit`);
  await redis.server.client.xtrim(stream, "MAXLEN", 1);
  await crash(guard, file, 1);

  expect(await exportAudit(guard, { file })).toMatchObject({ missed: 10 });
  expect(readJsonLines(file)).toMatchObject([{ action: "audit.gap", outcome: "missed", count: 10 }, { key: "kept" }]);
  expect(guard.warnings).toMatchObject([{ code: "GAP", message: expect.stringContaining("10 audit events") }]);
});

test("no CSV cell is a formula", () => {
  const cells = ['=HYPERLINK("http://x")', "+1", "-1", "@a", "\t=1", "\r=1", "a\r=1", "9223372036854775807"];
  const rows = cells.map((key) => csvRows([{ id: "1", time: "t", action: "a", key, outcome: "o" }]).slice(6, -9));
  expect(rows).toEqual([
    `"'=HYPERLINK(""http://x"")"`,
    `"'+1"`,
    `"'-1"`,
    `"'@a"`,
    `"'\t=1"`,
    `"'\r=1"`,
    '"a\r=1"',
    "9223372036854775807",
  ]);
});

test("adds to a file that a person saved, and leaves a file of another kind alone", async () => {
  const [guard, file] = [await redis.open(), newFile("audit.CSV")];
  await logEvents(guard, 1);
  writeFileSync(file, "name,amount\nAda,3");
  await expect(exportAudit(guard, { file })).rejects.toThrow(/header/);
  expect(readFileSync(file, "utf8")).toBe("name,amount\nAda,3");

  const json = newFile("package.json");
  for (const content of ['{\n  "name": "shop"\n}\n', '{"type":"service_account"}']) {
    writeFileSync(json, content);
    await expect(exportAudit(guard, { file: json })).rejects.toThrow(/audit events/);
    expect(readFileSync(json, "utf8")).toBe(content);
  }

  const saved = `\uFEFF${CSV_HEADER.trim().toUpperCase()}\r\n`;
  writeFileSync(file, saved);
  appendFileSync(file, "a note");
  await exportAudit(guard, { file });
  expect(readFileSync(file, "utf8")).toBe(`${saved}a note\n${csvRows(await collect(guard.audit.read()))}`);
  await expect(exportAudit(guard, { file: tempFolder() })).rejects.toThrow(/regular file/);
});

test.each([
  [{}, /either a file or a spreadsheet/],
  [{ file: "a", format: "xml" }, /^format/],
  [{ file: "audit.XLSX" }, /^file .*\.csv/],
  [{ file: "a", tab: "b" }, /^tab/],
  [{ file: "a", since: "soon" }, /^since/],
  [{ file: "a", fromat: "csv" }, /"fromat"/],
  [{ spreadsheet: "my sheet", credentials: "k" }, /^spreadsheet/],
  [{ spreadsheet: "https://docs.google.com/spreadsheets/d/abc/edit#gid=7", credentials: "k" }, /tab's name/],
  [{ spreadsheet: "abc", credentials: '{"private_key":"-----BEGIN PRIVATE KEY-----"}' }, /^credentials[^{]*$/],
])("refuses the settings %o", (settings, message) => {
  expect(() => checkSink(settings)).toThrow(message);
});

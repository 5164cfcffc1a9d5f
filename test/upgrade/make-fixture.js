// node test/upgrade/make-fixture.js: has the release write format 2, and saves that as commands which any server takes.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { withFolder } from "../../bench/harness/command.js";
import { withRedis } from "../../bench/harness/redis.js";
import { AUDIT_MAX_BYTES, all, LONGEST, NAMESPACES, observe } from "./contents.js";
import { fill } from "./fill.js";
import { buildRelease } from "./release.js";

/** By a key's type, the commands that make it again. */
const REMAKE = {
  async string(read, key) {
    const ms = await read("PTTL");
    return [["SET", key, await read("GET"), ...(ms > 0 ? ["PX", ms] : [])]];
  },
  hash: async (read, key) => [["HSET", key, ...(await read("HGETALL"))]],
  set: async (read, key) => [["SADD", key, ...(await read("SMEMBERS"))]],
  list: async (read, key) => [["RPUSH", key, ...(await read("LRANGE", 0, -1))]],
  // Reversed, each score comes before its member.
  zset: async (read, key) => [["ZADD", key, ...(await read("ZRANGE", 0, -1, "WITHSCORES")).flat().reverse()]],
  stream: async (read, key) => (await read("XRANGE", "-", "+")).map(([id, fields]) => ["XADD", key, id, ...fields]),
};

/** Each argument is text with one character for each byte. */
async function commandsOf(client) {
  const commands = [];
  for (const key of (await client.keys("*")).sort()) {
    const read = (name, ...args) => client.callBuffer(name, key, ...args);
    commands.push(...(await REMAKE[await client.type(key)](read, key)));
  }
  return commands.map((words) => words.map((word) => (Buffer.isBuffer(word) ? word.toString("latin1") : String(word))));
}

async function write(connect, namespace, { url, client }) {
  const { partitions, query } = NAMESPACES[namespace];
  const limits = { auditMaxAge: LONGEST, auditMaxSize: `${AUDIT_MAX_BYTES / 1024}kb` };
  const guard = await connect(url + query, { namespace, partitions, who: "release", onWarning() {}, ...limits });
  try {
    const notes = await fill(guard, client);
    const [seen, log] = [await observe(guard), await all(guard.audit.read())];
    return { writtenAt: Date.now(), notes, seen, log, commands: await commandsOf(client) };
  } finally {
    await guard.close({ wait: "0s" });
  }
}

await withFolder(async (folder) => {
  const { connect } = await import(pathToFileURL(join(buildRelease(folder), "index.js")));
  const [, rules] = /^```acl\n(.*?)^```/ms.exec(readFileSync(join(folder, "docs/operations.md"), "utf8"));
  const fixture = { aclRules: rules.trim().split(/\s+/), namespaces: {} };
  for (const name of Object.keys(NAMESPACES))
    fixture.namespaces[name] = await withRedis((redis) => write(connect, name, redis));
  writeFileSync(new URL("format-2.json.gz", import.meta.url), gzipSync(JSON.stringify(fixture), { level: 9 }));
});

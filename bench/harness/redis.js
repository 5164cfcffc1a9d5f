import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";

const program =
  process.env.ONCEGUARD_TEST_SERVER ??
  ["valkey-server", "redis-server"].find((name) => spawnSync(name, ["--version"]).status === 0);
if (program === undefined) throw new Error("The benchmarks need valkey-server or redis-server on PATH.");

export const serverVersion = /^\S+ server v=\S+/.exec(spawnSync(program, ["--version"]).stdout)?.[0];

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** Runs `use` with a fresh server on loopback that stores nothing on disk, unless `args` say otherwise. */
export async function withRedis(use, args = [], port = undefined) {
  const dir = mkdtempSync(join(tmpdir(), "onceguard-bench-"));
  port ??= await freePort();
  const child = spawn(program, ["--bind", "127.0.0.1", "--port", port, "--dir", dir, "--save", "", ...args], {
    stdio: "ignore",
  });
  const kill = () => child.kill("SIGKILL");
  const exit = () => process.exit(1);
  process.once("exit", kill).once("SIGTERM", exit);
  const client = new Redis({ port, host: "127.0.0.1", retryStrategy: () => 20, maxRetriesPerRequest: 250 });
  client.on("error", () => {});
  const info = async (field) => Number(new RegExp(`^${field}:(.*)`, "m").exec(await client.info())[1]);
  try {
    await client.ping();
    const cpuMicros = async () => 1e6 * ((await info("used_cpu_sys")) + (await info("used_cpu_user")));
    return await use({ url: `redis://127.0.0.1:${port}`, port, client, info, cpuMicros });
  } finally {
    client.disconnect();
    kill();
    await once(child, "exit");
    process.off("exit", kill).off("SIGTERM", exit);
    rmSync(dir, { recursive: true, force: true });
  }
}

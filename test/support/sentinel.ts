import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import type { Certificate } from "./certificates.js";
import { isInSync, QUICK_SYNC, until } from "./cluster.js";
import { freePort, listenOn, serverProgram, startRedis, type TestRedis } from "./redis.js";

/** A primary, its replicas and their Sentinels on loopback. `args` go to every data server. */
export async function startSentinel({
  replicas = 1,
  sentinels: count = 3,
  password = "",
  sentinelPassword = "",
  args = [] as string[],
  certificate = undefined as Certificate | undefined,
} = {}) {
  const service = "primary";
  const settings = [...QUICK_SYNC, ...(password ? ["--requirepass", password, "--masterauth", password] : []), ...args];
  const nodes: TestRedis[] = [];
  for (let index = 0; index <= replicas; index++) {
    const follow = nodes[0] ? ["--replicaof", "127.0.0.1", String(nodes[0].port)] : [];
    const node = await startRedis([...settings, ...follow], certificate);
    nodes.push(node);
    if (index > 0) await until("a replica is in sync", () => isInSync(node));
  }
  const first = nodes[0] as TestRedis;

  async function startOne() {
    const port = await freePort();
    const file = join(first.dir, `sentinel-${port}.conf`);
    const listening = listenOn(port, certificate);
    const lines = [
      `dir ${first.dir}`,
      sentinelPassword && `requirepass ${sentinelPassword}`,
      `sentinel monitor ${service} 127.0.0.1 ${first.port} ${Math.floor(count / 2) + 1}`,
      `sentinel down-after-milliseconds ${service} 1500`,
      `sentinel failover-timeout ${service} 4000`,
      password && `sentinel auth-pass ${service} ${password}`,
    ];
    writeFileSync(file, lines.join("\n"));
    const child = spawn(serverProgram, [file, "--sentinel", ...listening.settings], { stdio: "ignore" });
    const killOnExit = () => child.kill("SIGKILL");
    process.once("exit", killOnExit);
    const client = new Redis({ ...listening.client, password: sentinelPassword }).on("error", () => {});
    return {
      port,
      place: listening.place,
      client,
      async kill() {
        client.disconnect();
        process.off("exit", killOnExit);
        if (child.exitCode === null && child.signalCode === null && killOnExit()) await once(child, "exit");
      },
    };
  }

  const sentinels = await Promise.all(Array.from({ length: count }, startOne));
  for (const { client } of sentinels) {
    const ready = `status=ok,address=127.0.0.1:${first.port},slaves=${replicas},sentinels=${count}`;
    await until("the Sentinels know each other", async () => (await client.info("sentinel")).includes(ready));
  }
  const ask = (...words: string[]) =>
    sentinels.find(({ client }) => client.status === "ready")?.client.call("SENTINEL", ...words, service);

  async function primary() {
    const [, port] = (await ask("GET-MASTER-ADDR-BY-NAME")) as string[];
    return nodes.find((node) => node.port === Number(port)) as TestRedis;
  }

  const hosts = sentinels.map(({ place }) => place).join(",");
  const query = sentinelPassword && `?sentinelPassword=${sentinelPassword}`;
  return {
    url: `${certificate ? "rediss" : "redis"}+sentinel://${password && `:${password}@`}${hosts}/${service}${query}`,
    service,
    nodes,
    sentinels,
    primary,
    /** A planned failover. Resolves with the new primary. For an unplanned one, `kill()` the primary. */
    async failOver() {
      const old = await primary();
      await until("a failover starts", async () => (await ask("FAILOVER")) === "OK");
      await until("the primary changes", async () => (await primary()) !== old);
      return primary();
    },
    async stop() {
      await Promise.all(sentinels.map((sentinel) => sentinel.kill()));
      await Promise.all(nodes.map((node) => node.stop()));
    },
  };
}

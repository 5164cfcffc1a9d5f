import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { documentedRules, shardedRules } from "./acl.js";
import type { Certificate } from "./certificates.js";

/** The server program under test: ONCEGUARD_TEST_SERVER, or the first found on PATH. */
export const serverProgram =
  process.env.ONCEGUARD_TEST_SERVER ??
  ["valkey-server", "redis-server"].find((name) => spawnSync(name, ["--version"]).status === 0) ??
  "redis-server";

const ADMIN = { username: "test-admin", password: "test-admin" };

/**
 * With ONCEGUARD_TEST_ACL, whoever connects without a login has only the commands that the manual lists, and the test's
 * own client logs in. Tests name their lists and channels freely, so test/slow/topologies.test.ts checks the patterns.
 */
function restrictions(args: string[]) {
  if (!process.env.ONCEGUARD_TEST_ACL || args.includes("--requirepass")) return [];
  const commands = documentedRules().filter((rule) => rule.startsWith("+"));
  const sharded = shardedRules(String(spawnSync(serverProgram, ["--version"]).stdout));
  return [
    ...["--user", "default", "on", "nopass", "~*", "&*", ...commands, ...sharded],
    ...["--user", ADMIN.username, "on", `>${ADMIN.password}`, "~*", "&*", "+@all"],
    ...["--masteruser", ADMIN.username, "--masterauth", ADMIN.password],
  ];
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** The settings that put a server or Sentinel on this port, the options of a client for it, and its host and port. */
export function listenOn(port: number, certificate?: Certificate) {
  const client = { host: "127.0.0.1", port, protocol: 2 as const };
  const bind = ["--bind", "127.0.0.1"];
  if (!certificate) return { settings: [...bind, "--port", String(port)], client, place: `127.0.0.1:${port}` };
  const { certFile, keyFile, cert } = certificate;
  return {
    settings: [
      ...[...bind, "--port", "0", "--tls-port", String(port), "--tls-cluster", "yes", "--tls-replication", "yes"],
      ...["--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile],
      ...["--tls-auth-clients", "no"],
    ],
    client: { ...client, tls: { ca: cert, servername: "localhost" } },
    place: `localhost:${port}`,
  };
}

export type TestRedis = Awaited<ReturnType<typeof startRedis>>;

/**
 * Starts a real server on loopback. `args` are extra settings, such as ["--maxmemory", "8mb"]. With a certificate for
 * "localhost" it speaks only TLS.
 */
export async function startRedis(args: string[] = [], certificate?: Certificate) {
  const dir = mkdtempSync(join(tmpdir(), "onceguard-test-"));
  const port = await freePort();
  const acl = restrictions(args);
  const listening = listenOn(port, certificate);
  const settings = [...listening.settings, "--dir", dir, "--save", "", ...acl, ...args];
  let child: ChildProcess;
  const killOnExit = () => child.kill("SIGKILL");

  function start() {
    child = spawn(serverProgram, settings, { stdio: ["ignore", "pipe", "inherit"] });
    return new Promise<void>((resolve, reject) => {
      let log = "";
      child.stdout?.on("data", (chunk) => {
        log = (log + chunk).slice(-4000);
        if (/ready to accept connections|Sentinel ID is/i.test(log)) resolve();
      });
      child.once("error", reject).once("exit", () => reject(new Error(`${serverProgram} ended:\n${log}`)));
    });
  }

  async function kill() {
    if (child.exitCode === null && child.signalCode === null && child.kill("SIGKILL")) await once(child, "exit");
  }

  process.once("exit", killOnExit);
  await start();
  const password = args.find((_, index) => args[index - 1] === "--requirepass");
  const login = acl.length > 0 ? ADMIN : { password };
  /** A plain client, to look at the server from outside the product. */
  const client = new Redis({ ...listening.client, ...login, lazyConnect: true }).on("error", () => {});

  return {
    url: `${certificate ? "rediss" : "redis"}://${listening.place}`,
    port,
    dir,
    client,
    pid: () => child.pid as number,
    start,
    kill,
    async stop() {
      client.disconnect();
      await kill();
      process.off("exit", killOnExit);
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

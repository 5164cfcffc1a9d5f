// A real n8n on loopback with the packed tarball installed, and with every call to the outside switched off.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePort, startRedis } from "../../../test/support/redis.js";
import { startPostgres } from "./postgres.js";
import { type Service, startService } from "./processes.js";

export type Mode = "regular" | "queue";

const packageDir = fileURLToPath(new URL("../..", import.meta.url));
const SWITCHED_OFF = [
  "DIAGNOSTICS",
  "VERSION_NOTIFICATIONS",
  "VERSION_NOTIFICATIONS_WHATS_NEW",
  "TEMPLATES",
  "DYNAMIC_BANNERS",
  "PERSONALIZATION",
  "HIRING_BANNER",
  "LICENSE_AUTO_RENEW",
  "VERIFIED_PACKAGES",
  "AI_GATEWAY",
  "PYTHON",
];

/** What the editor's installer does to a package that has no dependencies. */
function installTarball(userFolder: string) {
  const target = join(userFolder, ".n8n/nodes/node_modules/n8n-nodes-onceguard");
  mkdirSync(target, { recursive: true });
  const packed = execFileSync("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", userFolder], {
    cwd: packageDir,
  });
  execFileSync("tar", ["-xzf", join(userFolder, String(packed).trim()), "-C", target, "--strip-components=1"]);
}

async function startQueue(bin: string) {
  const [postgres, redis] = await Promise.all([startPostgres(bin), startRedis()]);
  return {
    env: {
      EXECUTIONS_MODE: "queue",
      QUEUE_BULL_REDIS_HOST: "127.0.0.1",
      QUEUE_BULL_REDIS_PORT: String(redis.port),
      // So that n8n notices a dead worker in seconds rather than minutes.
      QUEUE_WORKER_LOCK_DURATION: "20000",
      QUEUE_WORKER_LOCK_RENEW_TIME: "2000",
      QUEUE_WORKER_STALLED_INTERVAL: "2000",
      // n8n listens for a job's end only after queueing it. One that has ended and been removed by then is never answered.
      N8N_EXECUTIONS_QUEUE_KEEP_LAST_COMPLETED: "1000",
      N8N_EXECUTIONS_QUEUE_KEEP_LAST_FAILED: "1000",
      OFFLOAD_MANUAL_EXECUTIONS_TO_WORKERS: "true",
      DB_TYPE: "postgresdb",
      DB_POSTGRESDB_HOST: "127.0.0.1",
      DB_POSTGRESDB_PORT: String(postgres.port),
      DB_POSTGRESDB_USER: "postgres",
      DB_POSTGRESDB_DATABASE: "postgres",
    },
    stop: () => Promise.all([postgres.stop(), redis.stop()]),
  };
}

export async function startInstance(mode: Mode, settings: object = {}) {
  const cache = String(execFileSync(join(packageDir, "scripts/install-n8n"))).trim();
  const bin = join(cache, "tools/bin");
  const userFolder = mkdtempSync(join(tmpdir(), "onceguard-n8n-"));
  installTarball(userFolder);
  const queue = mode === "queue" ? await startQueue(bin) : undefined;
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const started: Service[] = [];

  async function start(args: string[], ready: RegExp) {
    const env = {
      PATH: `${bin}:${process.env.PATH}`,
      HOME: userFolder,
      N8N_USER_FOLDER: userFolder,
      N8N_ENCRYPTION_KEY: "only-for-tests",
      N8N_SECURE_COOKIE: "false",
      N8N_HOST: "127.0.0.1",
      N8N_PORT: String(port),
      N8N_LISTEN_ADDRESS: "127.0.0.1",
      N8N_WORKER_SERVER_ADDRESS: "127.0.0.1",
      N8N_RUNNERS_BROKER_PORT: String(await freePort()),
      N8N_DISABLED_MODULES: "mcp-registry,instance-ai,agents,chat-hub",
      N8N_LICENSE_SERVER_URL: `${url}/no-license-server`,
      NODE_COMPILE_CACHE: join(cache, "compile-cache"),
      ...Object.fromEntries(SWITCHED_OFF.map((name) => [`N8N_${name}_ENABLED`, "false"])),
      ...queue?.env,
      ...settings,
    };
    const program = [join(cache, "node_modules/n8n/bin/n8n"), ...args];
    const service = await startService(join(bin, "node"), program, ready, { env, cwd: userFolder });
    started.push(service);
    return service;
  }
  const startMain = () => start(["start"], /Editor is now accessible/);
  const startWorkers = () =>
    Promise.all((queue ? [1, 2] : []).map(() => start(["worker", "--concurrency=25"], /worker is now ready/)));

  let main = await startMain();
  let workers = await startWorkers();
  return {
    url,
    log: () => started.map((service) => service.log()).join("\n"),
    /** SIGKILL for the processes that run executions, and new ones in their place. */
    async crashExecutors() {
      await Promise.all((queue ? workers : [main]).map((service) => service.kill()));
      if (queue) workers = await startWorkers();
      else main = await startMain();
    },
    /** SIGKILL for the process that runs triggers, and a new one in its place. */
    async crashMain() {
      await main.kill();
      main = await startMain();
    },
    async stop() {
      await Promise.all(started.map((service) => service.kill()));
      await queue?.stop();
      rmSync(userFolder, { recursive: true, force: true });
    },
  };
}

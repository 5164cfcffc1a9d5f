// The manual's configurations and curl lines, run as printed but for their addresses.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/server/index.js";
import { blocks } from "../docs/pages.js";
import { useRedis } from "../support/guard.js";
import { configFile, SOON, serveCli, startTarget, TOKEN } from "../support/service.js";

const redis = useRedis();
const SECRETS = { STRIPE_SECRET: "stripe-secret", CARRIER_SECRET: "carrier-secret" };
const sourcesOf = (mark: string, page: string, text = "") =>
  blocks(mark).flatMap((block) => (block.page === `docs/${page}` && block.source.includes(text) ? block.source : []));

async function start(yaml: string) {
  const workflow = await startTarget();
  const file = configFile(yaml.replaceAll("http://127.0.0.1:5678", workflow.url));
  const env = { ...SECRETS, ONCEGUARD_REDIS_URL: redis.server.url, ONCEGUARD_NAMESPACE: redis.namespace() };
  const api = await serveCli(["--config", file], env);
  async function run(source: string) {
    const script = source.replaceAll("http://127.0.0.1:8479", api.url);
    const shell = { ...SECRETS, PATH: process.env.PATH, ONCEGUARD_URL: api.url, ONCEGUARD_TOKEN: TOKEN };
    return (await promisify(execFile)("sh", ["-euc", script], { env: shell })).stdout;
  }
  return { api, workflow, run, folder: dirname(file) };
}

/** What the comment lines of a block show, where "…" stands for anything. */
function shownBy(source: string) {
  const shown = Array.from(source.matchAll(/^# ([[{].*)/gm), ([, line]) => line).join("\n");
  expect(shown).not.toBe("");
  return new RegExp(
    `^${shown
      .replace(/[[\]{}.]/g, "\\$&")
      .replace(/…/g, ".*")
      .replaceAll("\n", "\\s*")}\\s*$`,
  );
}

test("the API's curl lines print what they show", async () => {
  const { run } = await start("server:");
  const source = sourcesOf("sh", "http-api.md", "curl").join("");
  expect(await run(source)).toMatch(shownBy(source));
});

test("the gateway's routes start, and its curl line reaches the workflow once", async () => {
  const routes = sourcesOf("yaml", "gateway.md").map((source) => source.replace("routes:\n", ""));
  const { api, workflow, run } = await start(`routes:\n${routes.join("")}`);
  expect((await api.read("routes")).routes).toHaveLength(routes.length);
  const source = sourcesOf("sh", "gateway.md", "curl").join("");
  expect(await run(source)).toMatch(shownBy(source));
  expect(await run(source)).toContain('"status":"duplicate"');
  expect(await workflow.got(1)).toMatchObject([{ url: "/webhook/shipments" }]);
});

test("the service's configuration runs its schedule and its sink", async () => {
  const { api, workflow, folder } = await start(sourcesOf("yaml", "service.md").join(""));
  await api.call("schedule/run-now", { name: "nightly-sync" });
  expect((await workflow.got(1))[0].url).toBe("/webhook/sync");
  await expect.poll(() => readFileSync(join(folder, "audit.jsonl"), "utf8"), SOON).toContain("nightly-sync");
});

test("the Docker example's configuration is valid", async () => {
  const { routes } = await loadConfig("examples/docker/onceguard.yaml", { GITHUB_SECRET: "secret" });
  expect(routes).not.toEqual({});
});

// Runs the command line as a whole process, and measures it.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { ours } from "./builds.js";
import { settings } from "./settings.js";

const REPORT_PEAK = fileURLToPath(new URL("report-peak.cjs", import.meta.url));

export async function withFolder(use) {
  const folder = mkdtempSync(join(tmpdir(), "onceguard-bench-"));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs Node with these arguments to its end, and resolves to its output, its seconds and its peak memory in MB. */
export async function timeNode(args, env) {
  const startedAt = performance.now();
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["--require", REPORT_PEAK, ...args], {
    env: { ...process.env, ...env },
  });
  return { stdout, seconds: (performance.now() - startedAt) / 1000, peak: Number(stderr.split("\n").at(-1)) / 1024 };
}

/** `timeNode` for a build's command line, with `home` for its files. */
export function timeCommand(build, args, home) {
  const flags = settings.profile && build === ours ? ["--cpu-prof"] : [];
  return timeNode([...flags, build.cli, ...args], { ONCEGUARD_HOME: home, ONCEGUARD_NAMESPACE: build.namespace });
}

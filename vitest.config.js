import { defineConfig } from "vitest/config";
import { luaForVite } from "./scripts/lua.js";
import { scriptsForVite } from "./scripts/script-import.js";

export default defineConfig({
  plugins: [luaForVite, scriptsForVite],
  test: {
    globalSetup: "test/support/build.ts",
    projects: [
      {
        plugins: [luaForVite, scriptsForVite],
        test: {
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: ["test/slow/**"],
          testTimeout: 30_000,
          hookTimeout: 30_000,
        },
      },
      {
        plugins: [luaForVite, scriptsForVite],
        test: {
          name: "slow",
          include: ["test/slow/**/*.test.ts"],
          testTimeout: 300_000,
          hookTimeout: 300_000,
          fileParallelism: false,
        },
      },
    ],
    // Most tests wait on Redis or a lease rather than compute.
    maxWorkers: 4,
  },
});

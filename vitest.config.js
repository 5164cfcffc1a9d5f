import { defineConfig } from "vitest/config";
import { scriptsForVite } from "./scripts/script-import.js";

const lua = {
  name: "lua",
  transform: (source, id) => (id.endsWith(".lua") ? `export default ${JSON.stringify(source)};` : undefined),
};

export default defineConfig({
  plugins: [lua, scriptsForVite],
  test: {
    globalSetup: "test/support/build.ts",
    projects: [
      {
        plugins: [lua, scriptsForVite],
        test: {
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: ["test/slow/**"],
          testTimeout: 30_000,
          hookTimeout: 30_000,
        },
      },
      {
        plugins: [lua, scriptsForVite],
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

// npm runs this before it packs, links or installs a clone. Some of those come without the tools that the build needs.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

const node = (...args) => execFileSync(process.execPath, args, { stdio: ["ignore", 2, 2] });

// Asked for a global install from git, npm links its temporary clone into place, deletes it, and reports success.
const { npm_config_global: isGlobal, npm_config_install_links: copiesLinks } = process.env;
if (isGlobal === "true" && copiesLinks !== "true" && process.cwd().includes("git-clone")) {
  console.error("To install Onceguard globally from git, add --install-links to the npm command.");
  process.exit(1);
}

if (!existsSync("node_modules/esbuild")) {
  // The outer command's settings are inherited, hence the last three.
  const flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--include=dev", "--no-global", "--no-dry-run"];
  node(process.env.npm_execpath, "ci", ...flags);
}
node("scripts/build.js");
node("scripts/build-types.js");

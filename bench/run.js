// npm run bench [-- SUITE... --seconds N --rounds N --only TEXT --count N --against DIST]
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { settings } from "./harness/settings.js";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
const all = readdirSync("suites").map((file) => file.replace(/\.js$/, ""));
const unknown = settings.suites.find((name) => !all.includes(name));
if (unknown !== undefined) {
  console.error(`There is no suite "${unknown}". There are: ${all.join(", ")}.`);
  process.exit(2);
}
if (settings.against && !existsSync(`${settings.against}/index.js`)) {
  console.error(`--against must name the dist folder of a build, and ${settings.against} has no index.js.`);
  process.exit(2);
}
if (!existsSync("node_modules")) execFileSync("npm", ["ci", "--ignore-scripts"], { stdio: "inherit" });
execFileSync(process.execPath, ["scripts/build.js"], { cwd: "..", stdio: "inherit" });

const { serverVersion } = await import("./harness/redis.js");
console.log(`Node ${process.version}, ${serverVersion}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of settings.suites.length > 0 ? settings.suites : all) {
  await (await import(`./suites/${name}.js`)).default();
}

// node release-client.js DIST URL NAMESPACE FILE: the release at work, until it is killed or its parent ends.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { keepBusy } from "./busy.js";

const [dist, url, namespace, file] = process.argv.slice(2);
process.on("disconnect", () => process.exit());
const { connect } = await import(pathToFileURL(join(dist, "index.js")));
const guard = await connect(url, { namespace, onWarning() {} });

// Work that never ends, so that the new client finds no quiet moment on this key's partition.
await new Promise((started) => {
  guard.once("endless", () => new Promise(started), { lease: "3s" }).catch(() => {});
});
await keepBusy(guard, "old", file);
process.send("busy");

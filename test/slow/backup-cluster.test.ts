import { expect, onTestFinished, test } from "vitest";
import { expectEverything, guardOn, newServer, restoreTo, save, savedWithEverything } from "../backup/support.js";
import { startCluster } from "../support/cluster.js";

test("every feature goes from one server to a Cluster with replicas, and back", async () => {
  const saved = await savedWithEverything();
  const cluster = await startCluster({ replicas: 1 });
  onTestFinished(() => cluster.stop());
  const onCluster = await restoreTo(cluster.url, saved.file);
  const sizes = await Promise.all(cluster.nodes.map(({ client }) => client.dbsize()));
  expect(Math.min(...sizes)).toBeGreaterThan(4);

  const back = await restoreTo((await newServer()).url, await save(onCluster));
  await expectEverything(await guardOn(cluster.url), saved);
  await expectEverything(back, saved);
});

// The process of one contender. compare.js tells it which work to do, and it answers with time and CPU.
const [module, name, given] = process.argv.slice(2);
const works = await (await import(module)).contenders[name](JSON.parse(given));

process.on("message", async ({ work, parameters }) => {
  const timed = await works[work](parameters);
  const [cpuBefore, startedAt] = [process.cpuUsage(), performance.now()];
  process.send("prepared");
  const result = await timed();
  const { user, system } = process.cpuUsage(cpuBefore);
  process.send({ elapsed: (performance.now() - startedAt) / 1000, nodeMicros: user + system, ...result });
});
process.on("disconnect", () => process.exit());
process.send("ready");

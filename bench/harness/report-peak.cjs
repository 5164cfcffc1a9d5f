// Loaded ahead of a measured program. Its peak memory, in kB, becomes the last line of its standard error.
process.on("exit", () => process.stderr.write(`\n${process.resourceUsage().maxRSS}`));

// The nodes beside the same workflows built from n8n's own Redis node, in one real n8n, interleaved.
// Usage: npm run bench [-- [queue] [guard] [tracker] [wide] [bulk] [triggers]]
import { startStack } from "../test/support/stack.js";
import { guard } from "./guard.js";
import { tracker } from "./tracker.js";
import { triggers } from "./triggers.js";
import { bulk, wide } from "./wide.js";

const named = [guard, tracker, wide, bulk, triggers].filter(({ name }) => process.argv.includes(name));
const stack = await startStack(process.argv.includes("queue") ? "queue" : "regular");
try {
  for (const part of named.length > 0 ? named : [guard, tracker]) await part(stack);
} finally {
  await stack.stop();
}

// What a record costs, and whether speed holds as records expire and with millions of them.
import { memory } from "../scale/memory.js";
import { millions } from "../scale/millions.js";
import { steady } from "../scale/steady.js";

export default async function scale() {
  await memory();
  await steady();
  await millions();
}

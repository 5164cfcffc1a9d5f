/** Keeps the event loop, as `execSync` does, without using the processor. */
export const block = (ms: number) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

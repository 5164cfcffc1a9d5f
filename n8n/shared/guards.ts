import { type ConnectOptions, connect, type Guard } from "../../src/core/index.js";
import { pool } from "./pool.js";

export interface RedisSettings {
  address: string;
  options: ConnectOptions;
}

export const borrowGuard = pool<RedisSettings, Guard>(
  ({ address, options }) => connect(address, options),
  (guard) => guard.close(),
);

export async function withBorrowed<T>(redis: RedisSettings, use: (guard: Guard) => Promise<T>): Promise<T> {
  const loan = await borrowGuard(redis);
  try {
    return await use(loan.value);
  } finally {
    await loan.giveBack();
  }
}

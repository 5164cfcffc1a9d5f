import type { PartitionKey } from "../redis/keys.js";
import { Script } from "../redis/script.js";

/** What the build makes of a Lua file. Plain data, which can be sent to another thread. */
export interface LuaScript {
  source: string;
  /** The partition's keys that it is to be given, in order. */
  keys: PartitionKey[];
  /** Where each run of lines comes from. */
  origins: [line: number, file: string, lineInFile: number][];
}

/** A script, and how its batches are sent. */
export class Program {
  readonly script: Script;
  waitsForReplicas = true;
  isHighVolume = false;
  migrates = false;

  /** `constants` are Lua expressions, by the names under which the script knows them. */
  constructor(
    readonly lua: LuaScript,
    constants: Record<string, string | number> = {},
  ) {
    // On the first line, so that no other moves.
    const given = Object.entries(constants).map(([name, value]) => `local ${name} = ${value} `);
    this.script = new Script(given.join("") + lua.source);
  }

  /** The lease hash and the audit stream, which every program has, are never removed. */
  get mayEmptyKeys(): boolean {
    return this.lua.keys.length > 2;
  }

  /** For quick operations that come in floods: under a backlog, more than two batches may be in flight. */
  highVolume(): this {
    this.isHighVolume = true;
    return this;
  }

  /** For operations that only look or tidy. They take the connection that no WAIT stalls. */
  unconfirmed(): this {
    this.waitsForReplicas = false;
    return this;
  }

  /** For a migration or a restore, which runs on a partition whatever its format field says. */
  migrating(): this {
    this.migrates = true;
    return this;
  }

  /** Puts source files and their lines in place of the script's lines in an error from Redis. */
  withOrigins(message: string): string {
    return message.replace(/@?user_script: ?(\d+)/g, (text, digits: string) => {
      const origin = this.lua.origins.findLast(([line]) => line <= Number(digits));
      return origin === undefined ? text : `${origin[1]}:${origin[2] + Number(digits) - origin[0]}`;
    });
  }
}

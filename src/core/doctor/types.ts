export interface Finding {
  check: "version" | "eviction" | "memory" | "persistence" | "replicas" | "data";
  /** "problem": guards will fail or forget as things stand. "warning": they will after some fault. */
  level: "ok" | "warning" | "problem";
  summary: string;
  /** What to do about it. Present unless the level is "ok". */
  advice?: string;
}

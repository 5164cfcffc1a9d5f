// A key can be in three places: under a lease, among the remembered results, or only in the audit log.
import { useLayoutEffect, useState } from "preact/hooks";
import { type ApiError, noted, type Query, stream } from "./api.js";
import type { AuditEvent, KeyLeases, OnceMatch } from "./types.js";

const LIMIT = 200;

export interface Match {
  key: string;
  time: string;
  /** Its state now, where it has one. */
  state?: { kind: string; status: string };
  event?: AuditEvent;
}

interface Search {
  matches: Match[];
  isRunning: boolean;
  /** There may be more than was found. */
  isPartial: boolean;
  error?: ApiError | undefined;
  stop(): void;
}

export function useSearch(prefix: string): Search {
  const [search, setSearch] = useState<Search>({ matches: [], isRunning: true, isPartial: false, stop() {} });

  useLayoutEffect(() => {
    const abandon = new AbortController();
    const found = new Map<string, Match>();
    let [isCurrent, isPartial, running] = [true, false, 0];
    let error: ApiError | undefined;

    function show(): void {
      const matches = [...found.values()].sort((a, b) => b.time.localeCompare(a.time) || a.key.localeCompare(b.key));
      if (isCurrent) setSearch({ matches, isRunning: running > 0, isPartial, error, stop: () => abandon.abort() });
    }
    function add(match: Match): void {
      const known = found.get(match.key) ?? match;
      found.set(match.key, { ...match, ...known, time: [known.time, match.time].sort()[1] as string });
    }
    async function scan<T>(path: string, query: Query, matchOf: (item: T) => Match | undefined): Promise<void> {
      let count = 0;
      running++;
      try {
        await stream<T>(path, { ...query, prefix, limit: LIMIT }, abandon.signal, (items) => {
          count += items.length;
          for (const match of items.map(matchOf)) if (match) add(match);
          show();
        });
        isPartial ||= count >= LIMIT;
      } catch (thrown) {
        isPartial = true;
        if (!abandon.signal.aborted) error = noted(thrown);
      }
      running--;
      show();
    }

    void scan<KeyLeases>("leases", {}, ({ key, kind, holders: [holder] }) => {
      return holder && { key, time: holder.startedAt, state: { kind, status: holder.status } };
    });
    void scan<AuditEvent>("audit", { newestFirst: true }, (event) => ({ key: event.key, time: event.time, event }));
    void scan<OnceMatch>("once/search", {}, ({ key, status, finishedAt }) => {
      return { key, time: finishedAt, state: { kind: "once", status } };
    });
    show();
    return () => {
      isCurrent = false;
      abandon.abort();
    };
  }, [prefix]);

  return search;
}

// The core says to raise a full server's maxmemory. It does not know that the private server has a command for that.
import type { Finding } from "../core/index.js";

const WHEN_FULL =
  "For the private server, run `onceguard local-redis start --max-memory SIZE` with a larger size, such as 4gb. " +
  "That takes effect at once.";

let isInUse = false;

export function notePrivateServerInUse(): void {
  isInUse = true;
}

/** The error's message, with what to do if it is about a full private server. */
export function advisedMessage({ code, message }: { code: string; message: string }): string {
  const isFull = code === "OUT_OF_MEMORY" || (code === "BACKLOG_FULL" && message.includes("maxmemory"));
  return isInUse && isFull ? `${message} ${WHEN_FULL}` : message;
}

export function advisedFindings(findings: Finding[]): Finding[] {
  return findings.map((finding) =>
    isInUse && finding.check === "memory" && finding.advice
      ? { ...finding, advice: `${finding.advice} ${WHEN_FULL}` }
      : finding,
  );
}

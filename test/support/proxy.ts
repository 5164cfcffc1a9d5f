import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export type TestProxy = Awaited<ReturnType<typeof startProxy>>;

/**
 * A loopback proxy in front of a test server that can lose requests and replies, be slow, or go silent. `rewrite` edits
 * replies.
 */
export async function startProxy(targetPort: number, rewrite = (reply: Buffer) => reply) {
  const sockets = new Set<Socket>();
  let silent = false;
  let refusing = false;
  let latency = 0;
  let trap: { lose: "request" | "reply"; match: string; sprung: () => void } | undefined;

  const server = createServer({ noDelay: true }, (client) => {
    if (refusing) return void client.destroy();
    const upstream = connect({ port: targetPort, host: "127.0.0.1", noDelay: true });
    let onReply: (() => void) | undefined;
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        other.destroy();
      });
    }
    client.on("data", (chunk) => {
      if (silent) return;
      if (trap && chunk.includes(trap.match)) {
        const { lose, sprung } = trap;
        trap = undefined;
        onReply = () => {
          client.destroy();
          sprung();
        };
        if (lose === "request") return onReply();
      }
      upstream.write(chunk);
    });
    /** The last reply that is being held back. No later one may pass it, even when the delay has ended. */
    let delayed: Promise<void> | undefined;
    function passOn(reply: Buffer) {
      if (latency === 0 && delayed === undefined) return void client.write(reply);
      const written = Promise.all([delayed, sleep(latency)]).then(() => {
        if (delayed === written) delayed = undefined;
        client.write(reply);
      });
      delayed = written;
    }
    upstream.on("data", (chunk) => {
      if (onReply) onReply();
      else if (!silent) passOn(rewrite(chunk));
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;

  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    /** Breaks the connection at the next request that contains `match`, before or after the server acts on it. */
    loseNext: (lose: "request" | "reply", match: string) =>
      new Promise<void>((sprung) => {
        trap = { lose, match, sprung };
      }),
    /** Sockets stay open and nothing flows. Ending the silence breaks them, since bytes were dropped. */
    silence(on = true) {
      silent = on;
      if (!on) cut();
    },
    /** Holds every reply back for this many milliseconds. */
    delay(ms: number) {
      latency = ms;
    },
    /** Breaks every connection and turns new ones away. */
    refuse(on = true) {
      refusing = on;
      if (on) cut();
    },
    cut,
    async stop() {
      cut();
      await once(server.close(), "close");
    },
  };
}

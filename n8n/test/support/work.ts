import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { PATIENCE_MS } from "./api.js";
import { node } from "./workflow.js";

/** One call that a workflow made. The workflow stands still until the test lets it finish or fail. */
interface Call {
  // biome-ignore lint/suspicious/noExplicitAny: whatever the workflow sent
  item: any;
  execution: string;
  finish(result?: object): void;
  fail(): void;
}

/** The outside world that guarded workflows act on: a loopback server that counts their calls and can stall them. */
export async function startWorld() {
  const routes = new Map<string, (call: Call) => void>();
  const server = createServer(async (request, response) => {
    const { item, execution } = (await json(request)) as Call;
    const answer = (status: number, body: object) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    routes.get(request.url as string)?.({
      item,
      execution,
      finish: (result = item) => answer(200, result),
      fail: () => answer(500, {}),
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  return {
    /** A piece of work. Without `handle`, each call waits for the test to take it from `next()`. */
    work(handle?: (call: Call) => void) {
      const path = `/${randomUUID()}`;
      const calls: Call[] = [];
      const waiters: ((call: Call) => void)[] = [];
      let taken = 0;
      routes.set(path, (call) => {
        calls.push(call);
        waiters.shift()?.(call);
        handle?.(call);
      });
      return {
        calls,
        next: async () =>
          calls[taken++] ??
          new Promise<Call>((resolve, reject) => {
            waiters.push(resolve);
            setTimeout(reject, PATIENCE_MS, new Error("No workflow called the work")).unref();
          }),
        node: (name = "Work") =>
          node(name, "httpRequest", {
            method: "POST",
            url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`,
            sendBody: true,
            specifyBody: "json",
            jsonBody: "={{ JSON.stringify({ item: $json, execution: $execution.id }) }}",
          }),
      };
    },
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}

import type { ServerResponse } from "node:http";

/** Calls `listener` once, when the response has been sent or never will be. */
export function whenEnded(response: ServerResponse, listener: () => void): void {
  const { socket } = response.req;
  if (response.closed || socket.destroyed) {
    listener();
    return;
  }
  const end = (): void => {
    response.off("close", end);
    socket.off("close", end);
    listener();
  };
  response.on("close", end);
  // A response that waits behind another on its connection is not told when that closes.
  if (response.socket === null) socket.setMaxListeners(0).on("close", end);
}

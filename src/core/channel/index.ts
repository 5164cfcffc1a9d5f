import { nameText } from "../key.js";
import { forLatest } from "../latest.js";
import type { Session } from "../session.js";
import { listen } from "./listen.js";
import { publish } from "./publish.js";
import type { Channel } from "./types.js";

export function createChannel({ engine }: Session): (name: string) => Channel {
  return forLatest((name: string) => {
    const channel = nameText(name, "The channel's name");
    return {
      publish: (messages, options) => publish(engine.connection, channel, messages, options),
      listen: (handler, options) => listen(engine, channel, handler, options),
    };
  });
}

// A gateway route as it is written, and what the gateway makes of it.
import type { z } from "zod";
import { checkRouteOptions, invalid } from "../../core/index.js";
import { byContent, byPaths, type Identify } from "../gateway/identity.js";
import type { Path } from "../gateway/incoming.js";
import { bodyHmac, type Proof, plainSecret } from "../gateway/proof.js";
import { SENDERS, type Sender, type SenderName } from "../gateway/senders.js";
import * as value from "./values.js";

const { section, oneOrMore, text, word, path } = value;

const signature = section({
  in: path.refine(
    ({ source, steps }) => source !== "body" && steps.length === 1,
    "It must be a header or in the query.",
  ),
  type: word("hmac-sha256", "hmac-sha1", "hmac-sha512", "plain").default("hmac-sha256"),
  encoding: word("hex", "base64").default("hex"),
  prefix: text.optional(),
});

const written = section({
  sender: word(...(Object.keys(SENDERS) as SenderName[])).optional(),
  key: oneOrMore(path).optional(),
  hash: oneOrMore(path).optional(),
  order: oneOrMore(path).optional(),
  secret: oneOrMore(value.secret).optional(),
  unsigned: value.flag.default(false),
  signature: signature.optional(),
  verifyToken: value.secret.optional(),
  maxBody: value.bytes.optional(),
  forward: value.address,
  headers: value.headers.optional(),
  timeout: value.timeLimit.optional(),
  keep: text.optional(),
  maxBacklog: value.wholeNumber.optional(),
  concurrency: value.wholeNumber.optional(),
  lease: text.optional(),
  retryFor: text.optional(),
  maxAttempts: value.wholeNumber.optional(),
  backoff: text.optional(),
  maxBackoff: text.optional(),
});
type Written = z.output<typeof written>;

export const route = written.transform(
  value.reading((given: Written) => {
    const { sender: preset, key, hash, order, secret, unsigned, signature, verifyToken, ...rest } = given;
    const { maxBody, forward, headers, timeout, keep, maxBacklog, ...consume } = rest;
    const accept = { keep, maxBacklog };
    checkRouteOptions(accept, consume);
    const sender: Sender | undefined = preset && SENDERS[preset];
    if (sender?.subscribe && verifyToken === undefined) {
      throw invalid(`sender ${preset} needs verifyToken: the text that you also enter when you subscribe.`);
    }
    if (verifyToken !== undefined && !sender?.subscribe) throw invalid("verifyToken goes with the sender whatsapp.");
    if (order?.some(({ isPlural }) => isPlural)) throw invalid("order needs one value, so its paths cannot have *.");

    return {
      preset,
      sender,
      identify: identifyOf(given, sender),
      proof: proofOf(given, sender),
      secrets: secret ?? [],
      verifyToken,
      order,
      maxBody,
      forward,
      headers,
      timeout,
      accept,
      consume,
    };
  }),
);
export type RouteConfig = z.output<typeof route>;

function identifyOf({ key, hash, keep }: Written, sender?: Sender): Identify {
  if (key && hash) throw invalid("hash and key cannot both say what an event is. Keep one.");
  if (key?.some(({ steps }: Path) => steps.length === 0)) {
    throw invalid("key must lead to a field, such as body.id. For a whole body, use hash.");
  }
  if (key) return byPaths(key);
  if (hash && keep === undefined) {
    throw invalid('hash needs keep, such as "10m": for that long, an honest repeat of the content is dropped too.');
  }
  if (hash) return byContent(hash);
  if (sender) return sender.identify;
  throw invalid("Say what identifies an event, with sender, key or hash.");
}

function proofOf({ sender: preset, secret, unsigned, signature }: Written, sender?: Sender): Proof | undefined {
  if (unsigned) {
    if (secret || signature) throw invalid("unsigned goes with neither secret nor signature.");
    return undefined;
  }
  if (!secret) throw invalid("A route needs a secret. If anyone may send to it, say so with unsigned: true.");
  if (signature?.type === "plain") return plainSecret(signature.in, signature.prefix);
  if (signature) return bodyHmac(signature.in, { ...signature, algorithm: signature.type.replace("hmac-", "") });
  if (!sender) throw invalid("secret needs a sender, or a signature block that says where the request carries it.");
  // Node skips what is not base64, which could leave a key of no bytes.
  if (preset === "standard-webhooks" && !secret.every((each) => /^(whsec_)?[A-Za-z\d+/]{8,}={0,2}$/.test(each))) {
    throw invalid("secret must be whsec_ and then base64, as the sender shows it.");
  }
  return sender.proof;
}

// Sends each command to the primary that serves its slot. A command goes to a second node only when the first has said
// that it did not run it (MOVED, ASK), or when it was never written. The client library's own Cluster stands on the
// offline queue that link.ts replaces, and cannot keep a WAIT on the socket of a script that was redirected.
import slotOf from "cluster-key-slot";
import { type Endpoint, tcpEndpoint } from "./address.js";
import { dial, dialAny, type Server } from "./dial.js";
import { Refusal, unreachable } from "./faults.js";
import { type Action, type Failover, Link, type Router, type Standing } from "./link.js";
import { backOff } from "./scope.js";
import type { LinkSettings } from "./settings.js";
import { SLOT_COUNT } from "./slots.js";
import type { Wire } from "./wire.js";

type Range = [first: number, last: number];
type SlotsReply = [first: number, last: number, ...nodes: [host: string | null, port: number][]][];
interface Shard {
  primary: Endpoint;
  replicas: Endpoint[];
  range: Range;
}

const PROMPT_REDIRECTS = 2;
const MAX_REDIRECTS = 12;
const NODES_ASKED = 3;
/** Milliseconds after which a replica that is asked about its primary counts as dead. */
const REPLICA_PATIENCE = 750;
const REDIRECT = /^(MOVED|ASK) (\d+) (.*):(\d+)$/;
/** Given to a command that was waiting for a node which is no longer a primary. */
const REROUTE = unreachable("a Cluster node", "its slots keep moving");

export class ClusterRouter implements Router {
  readonly failover: Failover = {
    primaryOf: (key) => this.#ownerOf(key).label,
    replicasOf: (key) => this.#shardOf(this.#ownerOf(key).label)?.replicas.length ?? 0,
    standingOf: (primary) => this.#standingOf(primary),
  };
  readonly #links = new Map<string, Link>();
  #shards: Shard[] = [];
  #owners: (Endpoint | undefined)[] = [];
  #refreshing?: Promise<void>;

  private constructor(
    private readonly settings: LinkSettings,
    private readonly signal: AbortSignal,
  ) {}

  static async from(seed: Server, settings: LinkSettings, signal: AbortSignal): Promise<ClusterRouter> {
    const router = new ClusterRouter(settings, signal);
    router.#adopt(await readShards(seed));
    return router;
  }

  async run<T>(key: string | undefined, action: Action<T>): Promise<T> {
    let asked: Endpoint | undefined;
    for (let redirects = 0; ; redirects++) {
      const node = asked ?? this.#ownerOf(key);
      try {
        return await this.#linkTo(node).run(asked ? afterAsking(action) : action);
      } catch (error) {
        const [, kind, slot, host, port] = (error instanceof Refusal && REDIRECT.exec(error.reply)) || [];
        if (redirects === MAX_REDIRECTS || (!kind && error !== REROUTE)) throw error;
        const target = kind ? announced(host, Number(port), node) : undefined;
        asked = kind === "ASK" ? target : undefined;
        if (kind === "MOVED") {
          this.#owners[Number(slot)] = target;
          // One slot moving to a known primary says nothing of the others. A new primary does.
          if (!this.#primaries().some(({ label }) => label === target?.label)) this.#refreshSoon();
        }
        // As a slot changes hands, two nodes can point at each other until the news has reached both.
        if (redirects >= PROMPT_REDIRECTS) await backOff(redirects - PROMPT_REDIRECTS, this.signal);
      }
    }
  }

  async runOnPrimaries<T>(action: Action<T>): Promise<T[]> {
    await this.#refresh();
    return Promise.all(this.#primaries().map((node) => this.#linkTo(node).run(action)));
  }

  async open(key: string | undefined, signal: AbortSignal): Promise<Wire> {
    await this.#refresh();
    return (await dial(this.#ownerOf(key), this.settings, signal)).wire;
  }

  async slotRanges(): Promise<Range[][]> {
    await this.#refresh();
    return this.#primaries().map(({ label }) =>
      this.#shards.filter(({ primary }) => primary.label === label).map(({ range }) => range),
    );
  }

  /** A replica knows of its promotion before any other node does. */
  async #standingOf(label: string): Promise<Standing> {
    await this.#refresh();
    const shard = this.#shardOf(label);
    if (shard === undefined) return "replaced";
    const settings = { ...this.settings, connectTimeout: REPLICA_PATIENCE, timeout: REPLICA_PATIENCE };
    const views = await Promise.all(
      shard.replicas.map((replica) => dialAny([replica], settings, this.signal, readShards).catch(() => [])),
    );
    const isPromoted = ({ label }: Endpoint, index: number): boolean =>
      views[index]?.some(({ primary, range }) => primary.label === label && range[0] === shard.range[0]) ?? false;
    return shard.replicas.some(isPromoted) ? "replaced" : "primary";
  }

  #shardOf(label: string): Shard | undefined {
    return this.#shards.find(({ primary }) => primary.label === label);
  }

  /** Any node will do for a command without a key, or for a slot with no known owner: it answers or redirects. */
  #ownerOf(key: string | undefined): Endpoint {
    return this.#owners[key === undefined ? 0 : slotOf(key)] ?? (this.#shards[0] as Shard).primary;
  }

  #primaries(): Endpoint[] {
    return distinct(this.#shards.map(({ primary }) => primary));
  }

  #linkTo(node: Endpoint): Link {
    const known = this.#links.get(node.label);
    if (known) return known;
    let attempts = 0;
    const open = async (): Promise<Wire> => {
      // A node that has to be dialled again may have been replaced.
      if (attempts++ > 0) this.#refreshSoon();
      const { wire } = await dial(node, this.settings, this.signal);
      if (this.#links.get(node.label) !== link) throw wire.end();
      return wire;
    };
    const link = new Link(open, this.settings.timeout, this.signal);
    this.#links.set(node.label, link);
    return link;
  }

  #refreshSoon(): void {
    this.#refresh().catch(() => {});
  }

  /** Asks on connections of its own, since those in use may be the dead or blocked ones. */
  #refresh(): Promise<void> {
    const nodes = distinct(this.#shards.flatMap(({ primary, replicas }) => [primary, ...replicas]));
    const start = Math.floor(Math.random() * nodes.length);
    const some = [...nodes.slice(start), ...nodes.slice(0, start)].slice(0, NODES_ASKED);
    this.#refreshing ??= dialAny(some, this.settings, this.signal, readShards)
      .catch(() => dialAny(distinct([...this.settings.endpoints, ...nodes]), this.settings, this.signal, readShards))
      .then((shards) => this.#adopt(shards))
      .finally(() => {
        this.#refreshing = undefined;
      });
    return this.#refreshing;
  }

  #adopt(shards: Shard[]): void {
    this.#shards = shards;
    this.#owners = new Array(SLOT_COUNT).fill(undefined);
    for (const { primary, range } of shards) this.#owners.fill(primary, range[0], range[1] + 1);
    for (const [label, link] of this.#links) {
      if (shards.some(({ primary }) => primary.label === label)) continue;
      this.#links.delete(label);
      link.abandon(REROUTE);
    }
  }
}

/** The slot map as one node sees it, in slot order. Ends the wire. */
async function readShards({ wire, endpoint }: Server): Promise<Shard[]> {
  const reply = (await wire.send("CLUSTER", ["SLOTS"]).finally(() => wire.end())) as SlotsReply;
  if (reply.length === 0) throw unreachable(endpoint.label, "its Cluster serves no slots yet");
  return reply
    .map(([first, last, ...nodes]): Shard => {
      const [primary = endpoint, ...replicas] = nodes.map(([host, port]) => announced(host, port, endpoint));
      return { primary, replicas, range: [first, last] };
    })
    .sort((a, b) => a.range[0] - b.range[0]);
}

/** A node leaves the host out to mean "the one you reached me at". */
function announced(host: string | null | undefined, port: number, speaker: Endpoint): Endpoint {
  if (host && host !== "?") return tcpEndpoint(host, port);
  return "host" in speaker ? tcpEndpoint(speaker.host, port) : speaker;
}

function afterAsking<T>(action: Action<T>): Action<T> {
  return (wire) => {
    wire.send("ASKING", []).catch(() => {});
    return action(wire);
  };
}

function distinct(nodes: Endpoint[]): Endpoint[] {
  return [...new Map(nodes.map((node) => [node.label, node])).values()];
}

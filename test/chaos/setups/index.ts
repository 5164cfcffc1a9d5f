// The ways to run Redis, each with the faults of its servers.
import { cluster } from "./cluster.js";
import { sentinel } from "./sentinel.js";
import { single } from "./single.js";

export const setups = {
  single,
  sentinel: () => sentinel({ replicas: 1, minReplicas: 0 }),
  "sentinel-strict": () => sentinel({ replicas: 1, minReplicas: 1 }),
  "sentinel-two-replicas": () => sentinel({ replicas: 2, minReplicas: 0 }),
  cluster,
};

// n8n, a Redis for the guards and the outside world, with the steps that every test takes.
import { connect } from "../../../dist/index.js";
import { startRedis } from "../../../test/support/redis.js";
import { signIn } from "./api.js";
import { type Mode, startInstance } from "./instance.js";
import { startWorld } from "./work.js";

export type Stack = Awaited<ReturnType<typeof startStack>>;

/** `env` is added to the environment of n8n's processes. */
export async function startStack(mode: Mode, env?: object) {
  const [instance, redis, world] = await Promise.all([startInstance(mode, env), startRedis(), startWorld()]);
  /** The library, to look at keys from outside n8n. */
  const guard = await connect(redis.url);
  const n8n = await signIn(instance.url);
  const credentialFor = (connectionString: string, more: object = {}, name?: string) =>
    n8n.credential("onceguardRedisApi", { connectWith: "connectionString", connectionString, ...more }, name);
  const credentials = await credentialFor(redis.url, {}, "Redis");

  async function post(address: string, body: unknown, headers: object = {}) {
    const request = { method: "POST", headers: { "content-type": "application/json", ...headers } };
    const response = await fetch(address, { ...request, body: JSON.stringify(body) });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: /^[[{]/.test(text) ? JSON.parse(text) : text };
  }

  /** Saves a workflow. Our nodes get the shared credential unless they have one. */
  async function save(definition, settings: object = {}) {
    const nodes = definition.nodes.map((node) =>
      node.type.startsWith("n8n-nodes-onceguard.") ? { credentials, ...node } : node,
    );
    const body = { ...definition, nodes, settings: { ...definition.settings, ...settings } };
    const { id } = await n8n.rest("POST", "/workflows", body);
    const path = nodes.find((node) => node.type === "n8n-nodes-base.webhook")?.parameters.path;
    const address = `${instance.url}/webhook/${path}`;
    const executions = () => n8n.executions(id);
    async function turn(verb: string) {
      await n8n.api("POST", `/workflows/${id}/${verb}`);
      const status = async () => (await n8n.rest("GET", `/workflows/${id}/publication-status`)).status;
      await n8n.until(`${verb} of ${id}`, async () => (await status()) !== "in_progress");
    }
    return {
      id: id as string,
      address: path && address,
      executions,
      send: (body: unknown = {}, headers?: object) => post(address, body, headers),
      /** For a request that may never be answered: in queue mode n8n leaves it open after a time-out or a crash. */
      fire: (body: unknown) => void post(address, body).catch(() => {}),
      first: () => n8n.until(`an execution of ${id}`, async () => (await executions())[0]),
      link: (execution: string) => `${instance.url}/workflow/${id}/executions/${execution}`,
      activate: () => turn("activate"),
      deactivate: () => turn("deactivate"),
      /** Resolves with the executions once `count` of them have ended. */
      ended: (count: number) =>
        n8n.until(`${count} executions of ${id}`, async () => {
          const ended = (await executions()).filter((one) => one.stoppedAt && one.status !== "waiting");
          return ended.length >= count && ended;
        }),
      /** Runs it as the editor's "Execute workflow" does, or with `step` as "Execute step" on that node does. */
      async test(trigger: string, step?: string) {
        const destinationNode = step && { nodeName: step, mode: "inclusive" };
        const run = { triggerToStartFrom: { name: trigger }, destinationNode };
        const { executionId } = await n8n.rest("POST", `/workflows/${id}/run`, run);
        return n8n.reach(executionId, "success", "error");
      },
    };
  }

  /** Waits until the webhook is registered. A preflight request starts no execution. */
  const listening = (address: string) =>
    n8n.until(address, async () => {
      const headers = { origin: instance.url, "access-control-request-method": "POST" };
      return (await fetch(address, { method: "OPTIONS", headers })).headers
        .get("access-control-allow-methods")
        ?.includes("POST");
    });

  async function publish(definition, settings?: object) {
    const saved = await save(definition, settings);
    await saved.activate();
    if (saved.address) await listening(saved.address);
    return saved;
  }

  return {
    ...instance,
    mode,
    n8n,
    redis,
    guard,
    work: world.work,
    credentialFor,
    post,
    save,
    publish,
    listening,
    /** "Retry execution". Resolves when the retry has ended. */
    retry: (execution: string, loadWorkflow = false) =>
      n8n.api("POST", `/executions/${execution}/retry`, { loadWorkflow }),
    /** The state of a workflow's own Run Once key. */
    stateOf: (flow: { id: string }, id = "a") => guard.once.inspect(["workflow", flow.id, id]),
    /** Lets an execution that is parked at a Wait node go on. */
    async resume(execution: string, body: object = {}) {
      const { data } = await n8n.reach(execution, "waiting");
      const [waiting] = data.resultData.runData[data.resultData.lastNodeExecuted].slice(-1);
      return post(waiting.metadata.resumeUrl, body);
    },
    async stop() {
      await Promise.all([instance.stop(), guard.close(), world.stop()]);
      await redis.stop();
    },
  };
}

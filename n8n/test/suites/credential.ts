import { describe, test } from "vitest";
import { makeCertificate } from "../../../test/support/certificates.js";
import { freePort, startRedis } from "../../../test/support/redis.js";
import { guarded, lock, once, times } from "../support/guards.js";
import type { Stack } from "../support/stack.js";
import { ours, workflow } from "../support/workflow.js";
import { every } from "./schedule.js";

export function credential(stack: Stack) {
  const PASSWORD = "p@ss/w:rd,=#";
  const addUser = (name: string) => stack.redis.client.acl("SETUSER", name, "on", `>${PASSWORD}`, "~*", "&*", "+@all");
  const fieldsOf = (user: string) => ({
    connectWith: "fields",
    host: "127.0.0.1",
    port: stack.redis.port,
    user,
    password: PASSWORD,
  });
  const connectionsOf = async (user: string) =>
    String(await stack.redis.client.client("LIST"))
      .split("\n")
      .filter((line) => line.includes(` user=${user} `)).length;

  async function press(data: object) {
    const type = "onceguardRedisApi";
    const saved = (await stack.n8n.credential(type, data))[type];
    return stack.n8n.rest("POST", "/credentials/test", { credentials: { ...saved, type, data } });
  }

  describe.concurrent("The credential", () => {
    test("its test button connects, or says why not without showing the password", async ({ expect }) => {
      await addUser("button");
      const asText = (connectionString: string) => press({ connectWith: "connectionString", connectionString });
      expect(await press(fieldsOf("button"))).toMatchObject({ status: "OK" });
      expect(await asText(` ${stack.redis.url}\n`)).toMatchObject({ status: "OK" });
      expect(await asText(`127.0.0.1:${stack.redis.port},abortConnect=False`)).toMatchObject({ status: "OK" });

      for (const [answer, reason] of [
        [await press({ ...fieldsOf("button"), password: "hunter2" }), /password/i],
        [await press({ ...fieldsOf("button"), port: await freePort() }), /refused|listening/i],
        [await asText("127.0.0.1,password=hunter2,colour=red"), /option/i],
      ]) {
        expect(answer).toEqual({ status: "Error", message: expect.stringMatching(reason) });
        expect(answer.message).not.toContain("hunter2");
      }
    });

    test("it takes a self-signed certificate as pasted into one line", async ({ expect, onTestFinished }) => {
      const { certFile, keyFile, cert } = makeCertificate(stack.redis.dir, "localhost");
      const port = await freePort();
      const files = ["--tls-cert-file", certFile, "--tls-key-file", keyFile];
      const server = await startRedis(["--tls-port", String(port), "--tls-auth-clients", "no", ...files]);
      onTestFinished(server.stop);
      const fields = { connectWith: "fields", host: "localhost", port, tls: true };
      const text = { connectWith: "connectionString", connectionString: `rediss://localhost:${port}` };
      expect(await press(fields)).toMatchObject({ status: "Error", message: expect.stringMatching(/certificate/) });
      expect(await press({ ...fields, caCertificate: cert.replaceAll("\n", " ") })).toMatchObject({ status: "OK" });
      expect(await press({ ...text, caCertificate: cert.replaceAll("\n", "") })).toMatchObject({ status: "OK" });
      expect(await press({ ...text, tlsSkipVerify: true })).toMatchObject({ status: "OK" });
    });

    test("executions and nodes share one connection in each process, and one for renewals", async ({ expect }) => {
      await addUser("pooled");
      const credentials = await stack.n8n.credential("onceguardRedisApi", fieldsOf("pooled"));
      const key = "={{ $json.body.id }}";
      const flow = await stack.publish(guarded(once({}, { credentials }), lock({ key }, { credentials })));
      await Promise.all(times(10, (id) => flow.send({ id })));
      expect(await connectionsOf("pooled")).toBeOneOf(stack.mode === "queue" ? [1, 2, 3, 4] : [1, 2]);
    });

    test("deactivating a workflow closes what its triggers opened", async ({ expect }) => {
      await addUser("leaver");
      const credentials = await stack.n8n.credential("onceguardRedisApi", fieldsOf("leaver"));
      const listener = (source: string) =>
        ours(
          source,
          "redisMessagingTrigger",
          { source, list: "left", channel: "left", options: { prefix: "none" } },
          { credentials },
        );
      const triggers = [{ ...every("3650d"), credentials }, ...["list", "channel", "audit"].map(listener)];
      const flow = await stack.publish(workflow(...triggers.map((trigger) => [trigger])));
      expect(await connectionsOf("leaver")).toBeGreaterThan(0);
      await flow.deactivate();
      await expect.poll(() => connectionsOf("leaver")).toBe(0);
    });
  });
}

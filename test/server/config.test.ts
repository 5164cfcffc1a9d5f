// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the configuration has variables of its own
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/server/index.js";
import { configFile } from "../support/service.js";

const ORDERS = `routes:
  orders:
    sender: stripe
    secret: \${SECRET}
    forward: http://127.0.0.1:5678/webhook/orders
`;
const load = (source: string | Buffer, env = {}) => loadConfig(configFile(source), { SECRET: "hunter2", ...env }, true);
const edited = (from: string, to: string) => ORDERS.replace(from, () => to);

test("without a file it listens on loopback and has no routes", async () => {
  expect(await loadConfig()).toMatchObject({ server: { host: "127.0.0.1", port: 8479 }, routes: {}, schedules: {} });
});

test.each([
  ["a byte order mark and CRLF", `\uFEFF${ORDERS.replaceAll("\n", "\r\n")}`],
  ["blank lines, comments and a document mark", `---\n# Ours\n\n${ORDERS.replaceAll("\n", "  \n\n")}`],
  ["lone carriage returns", ORDERS.replaceAll("\n", "\r")],
  ["no-break spaces", ORDERS.replaceAll(" ", "\u00a0")],
  ["capitals", edited("routes", "Routes").replace("sender: stripe", "SENDER: Stripe")],
  [
    "JSON",
    JSON.stringify({
      routes: { orders: { sender: "stripe", secret: "${SECRET}", forward: "http://127.0.0.1:5678/webhook/orders" } },
    }),
  ],
  ["empty sections", `server:\nschedules:\n${ORDERS}`],
])("a file with %s means the same", async (_, source) => {
  expect(await load(source)).toEqual(await load(ORDERS));
});

test("paths are relative to the file", async () => {
  const file = configFile("tlsCa: ca.pem\nsinks:\n  archive:\n    file: audit.jsonl\n");
  const beside = (name: string) => join(dirname(file), name);
  writeFileSync(beside("ca.pem"), "");
  expect(await loadConfig(file)).toMatchObject({
    tlsCa: beside("ca.pem"),
    sinks: { archive: { file: beside("audit.jsonl") } },
  });
});

test("routes can share settings through an anchor", async () => {
  const { routes } = await load(
    `${edited("orders:", "orders: &shared")}  refunds:\n    <<: *shared\n    timeout: 1s\n`,
  );
  expect(routes.refunds).toEqual({ ...routes.orders, timeout: 1000 });
});

test("a variable's content stays one value, and a secret stays text", async () => {
  const secretOf = async (source: string, env = {}) => (await load(source, env)).routes.orders.secrets;
  expect(await secretOf(ORDERS, { SECRET: "a: [b\nunsigned: true # $&${X}\n" })).toEqual([
    "a: [b\nunsigned: true # $&${X}",
  ]);
  expect(await secretOf(edited("${SECRET}", "012345678901234567890"))).toEqual(["012345678901234567890"]);
  expect(await secretOf(edited("${SECRET}", '["${UNSET:-old}", "a$${SECRET}"]'))).toEqual(["old", "a${SECRET}"]);
  expect((await load("server:\n  port: ${PORT}", { PORT: "81" })).server.port).toBe(81);
});

test("blocks named x- hold anchors, and a route may still have such a name", async () => {
  const { routes } = await load(`x-common: &common
  sender: stripe
  secret: \${SECRET}
x-slow: &slow { timeout: 5 minutes }
routes:
  x-posts:
    <<: [*common, *slow]
    forward: http://127.0.0.1:5678/webhook/orders
`);
  expect(routes).toEqual({ "x-posts": { ...(await load(ORDERS)).routes.orders, timeout: 300_000 } });
});

test.each([
  ["${SET:?Set it}", "set"],
  ["${SET?}", "set"],
  ["${EMPTY:-default}", "default"],
  ["a${EMPTY-default}", "a"],
  ["${UNSET-default}", "default"],
  ["${UNSET:-${EMPTY:-${SET}}}", "set"],
  ["${SET:-${UNSET}}", "set"],
  ["${SET:+other}${EMPTY:+never}${EMPTY+too}${UNSET+never}", "othertoo"],
  ["${SET:-{a}}", "set"],
  ["${REDIS_PORT:-6379}", "6379"],
])("%s is %s", async (written, value) => {
  const env = { SET: "set", EMPTY: "", REDIS_PORT: "tcp://10.0.0.7:6380" };
  expect((await load(edited("${SECRET}", written), env)).routes.orders.secrets).toEqual([value]);
});

const PLACEHOLDERS = [
  ...["$hookSecret", "$Hook_Secret"],
  ...["$HOOK_SECRET", "$SECRET", "$hook_secret", "$env:HOOK", "$(HOOK_SECRET)", "$(cat /run/secrets/hook)", "%X%"],
  ...["{{ x }}", "{{.Values.secret}}", "<your secret>", "<...>", "whsec_<secret>", "<%= ENV['X'] %>"],
  "@Microsoft.KeyVault(SecretUri=https://vault.example/secrets/hook)",
];

test.each(PLACEHOLDERS)("the secret %s is refused, bare, quoted or from a variable", async (placeholder) => {
  for (const written of [placeholder, JSON.stringify(placeholder), `[hunter2, ${JSON.stringify(placeholder)}]`]) {
    await expect(load(edited("${SECRET}", written))).rejects.toThrow(/:4: .*holds a placeholder.*\$\{NAME\}/);
  }
  for (const SECRET of [placeholder, `"${placeholder}"\r`]) {
    await expect(load(ORDERS, { SECRET })).rejects.toThrow(":4: The environment variable SECRET holds a placeholder");
  }
});

test.each([
  "pa$$word",
  "$uperSecret1",
  "$ecret",
  "a$HOME",
  "$2b$10$N9qo8uLOickgx2ZM",
  "$K9X2M4Q7",
  "5%OFF%",
  "<a>b$(c",
])("%s is a secret like any other", async (secret) => {
  expect((await load(edited("${SECRET}", secret))).routes.orders.secrets).toEqual([secret]);
  expect((await load(ORDERS, { SECRET: secret })).routes.orders.secrets).toEqual([secret]);
});

test("an address may have a dollar sign or escapes, and a body anything", async () => {
  const call = "http://127.0.0.1/$default/caf%C3%A9/?$filter=a";
  const { schedules } = await load(`schedules:\n  a:\n    every: 1 hour\n    call: ${call}\n    body: "{{ x }}"\n`);
  expect(schedules.a).toMatchObject({ call: new URL(call), body: "{{ x }}" });
});

const scheduled = (cron: string) => `schedules:\n  a:\n    call: http://127.0.0.1/\n    cron: ${cron}\n`;

test.each([
  [scheduled("*/5 * * * *"), 4, 'Write cron: "*/5 * * * *"'],
  [scheduled("* * * * *  # each minute"), 4, 'Write cron: "* * * * *"'],
  ['schedules: { a: { cron: */5 * * * 1,3, call: "http://a:hunter2@127.0.0.1" } }', 1, 'Write cron: "*/5 * * * 1,3"'],
  [`\`\`\`yaml\n${ORDERS}\`\`\`\n`, 1, "Remove the lines"],
  ['server:\n  port: " "\n', 2, "whole number"],
  [edited("http://", "http://a:hunter2%@"), 5, "%25"],
  [`${ORDERS}    X-Api-Key: hunter2\n`, 6, 'no setting "X-Api-Key"'],
  [scheduled("@daily"), 4, 'Write cron: "@daily"'],
  [scheduled("30 6 * * ? *"), 4, 'Write "30 6 * * *"'],
  [edited("${SECRET}", "${UNSET:?Ask Ann for it}"), 4, "UNSET is not set, or is empty. Ask Ann for it"],
  [edited("${SECRET}", "${UNSET:?error: unset}"), 4, "needs quotes"],
  [edited("${SECRET}", "${{ secrets.HOOK }}"), 4, "Write a variable as"],
  [edited("${SECRET}", "$${SECRET}"), 4, "holds a placeholder"],
  [edited("${SECRET}", "null"), 4, "no value"],
  [edited("${SECRET}", "@hunter2"), 4, "not valid YAML"],
  [edited("127.0.0.1", "$N8N_HOST"), 5, "holds a placeholder"],
  [`${ORDERS}    headers:\n      authorization: Bearer $TOKEN\n`, 7, "holds a placeholder"],
  ["redis: redis://:$(REDIS_PASSWORD)@cache", 1, "holds a placeholder"],
  ["sinks:\n  a:\n    file: $HOME/audit.csv\n", 3, "holds a placeholder"],
  [`x-a: &a\n  timeout: 30\n${ORDERS}    <<: *a\n`, 2, "routes.orders.timeout"],
  ["namespace: my shop\n", 1, "namespace must be"],
  ["server:\n  host: 127.0.0.1:80\n", 2, "no scheme or port"],
  ["sinks:\n  a:\n    file: .\n", 2, "not a regular file"],
  ["sinks:\n  a:\n    file: onceguard.yaml\n", 2, "Rows cannot be added"],
  ["sinks:\n  a:\n    spreadsheet: abc\n    credentials: hunter2\n", 4, "a file that can be read"],
  ["sinks:\n  a:\n    spreadsheet: abc\n    credentials: onceguard.yaml\n", 2, "not the JSON key"],
  [`${ORDERS}tlsKey: \${SECRET}`, 6, "tlsKey: It must be the path of a PEM file"],
  [edited("${SECRET}", "${UNSET}"), 4, "UNSET is not set"],
  [edited("${SECRET}", "${SECRET"), 4, "Write a variable as"],
  [edited("${SECRET}", "[${SECRET}]"), 4, "put a variable in quotes"],
  [edited("${SECRET}", "*hunter2"), 4, "in quotes"],
  [edited("${SECRET}", "!hunter2"), 4, "not valid YAML"],
  [edited("${SECRET}", "|hunter2"), 4, "not valid YAML"],
  [edited("${SECRET}", ""), 4, "routes.orders.secret: It is empty"],
  [edited("    secret: ${SECRET}\n", ""), 2, "needs a secret"],
  [edited("stripe", "strype"), 3, "must be one of github, gitlab, stripe"],
  [edited("stripe", "standard-webhooks"), 4, "whsec_"],
  [edited("stripe", "whatsapp"), 3, "needs verifyToken"],
  [edited("sender: stripe", "key: body.id"), 4, "signature block"],
  [edited("sender: stripe", "key:\n      - body.id\n      - order.id"), 5, "is not a path"],
  [edited("sender: stripe", "hash: body"), 3, "hash needs keep"],
  [edited("    sender: stripe\n", ""), 2, "Say what identifies an event"],
  [edited("    secret", "\tsecret"), 4, "not valid YAML"],
  [edited("http://", "user:hunter2@"), 5, "begins with http://"],
  [edited("forward", "froward"), 5, 'no setting "froward"'],
  [edited("orders:", "my orders:"), 2, "A name must be"],
  [`${ORDERS}    sender: github\n`, 6, "unique"],
  [`${ORDERS}    unsigned: yes\n`, 6, "neither secret nor signature"],
  [`${ORDERS}    timeout: 30\n`, 6, "with a unit"],
  [`${ORDERS}    keep: 30\n`, 6, "keep must be a number with a unit"],
  [`${ORDERS}    concurrency: 0\n`, 6, "concurrency must be"],
  [`${ORDERS}    headers:\n      authorization: "hunter2\\n2"\n`, 6, "Invalid character"],
  ["server:\n  port: 99999\n", 2, "at most 65535"],
  ["\nredis: redis://:hunter2@host:port\n", 2, "redis:"],
  ["schedules:\n  a:\n    call: http://127.0.0.1/\n    cron: 61 * * * *\n", 4, "cron"],
  ["schedules:\n  a:\n    call: http://127.0.0.1/\n", 2, "either every"],
  ["sinks:\n  a:\n    file: a.txt\n    format: xml\n", 4, "format must be"],
  ["- a\n", 1, "block of settings"],
])("mistake %# is reported with its line, and without the secret", async (source, line, words) => {
  const { message } = await load(source).then(
    () => new Error("It was accepted."),
    (error) => error,
  );
  expect(message.split("\n").find((each: string) => each.includes(words)) ?? message).toContain(
    `onceguard.yaml:${line}: `,
  );
  expect(message).toContain(words);
  expect(message).not.toContain("hunter2");
});

test("a sink's file lies beside the configuration", async () => {
  const file = configFile("sinks:\n  a:\n    file: audit.csv\n");
  expect((await loadConfig(file)).sinks.a.file).toBe(file.replace("onceguard.yaml", "audit.csv"));
});

test("a file that cannot be used is named", async () => {
  await expect(loadConfig("absent.yaml")).rejects.toThrow("Cannot read absent.yaml");
  await expect(load(Buffer.from(`\uFEFF${ORDERS}`, "utf16le"))).rejects.toThrow("save it as UTF-8");
  await expect(load("# Nothing yet\n")).rejects.toThrow("has no settings");
  await expect(load("#".repeat(2 ** 21))).rejects.toThrow("larger than 1 MiB");
  const doubling = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);
  await expect(load(["a0: &a0 x", ...doubling].join("\n"))).rejects.toThrow("alias count");
});

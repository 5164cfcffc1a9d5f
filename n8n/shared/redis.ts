// From an n8n credential to a connection. Each process keeps one per credential, shared by all nodes and executions.
import type {
  ICredentialDataDecryptedObject,
  ICredentialsDecrypted,
  IExecuteFunctions,
  INodeCredentialTestResult,
} from "n8n-workflow";
import { type AddressFields, connect, formatAddress, type Guard, messageOf } from "../../src/core/index.js";
import type { NodeContext } from "./engine.js";
import { type RedisSettings, withBorrowed } from "./guards.js";

function addressOf(credential: ICredentialDataDecryptedObject): string {
  if (credential.connectWith === "connectionString") return String(credential.connectionString);
  const { host, port, user, password, database, tls } = credential as Partial<AddressFields>;
  return formatAddress({ host: host ?? "", port, user, password, database, tls });
}

/** n8n's secret fields are one line, so a pasted certificate arrives with its line breaks turned into spaces. */
function pem(text: string): string {
  return text.replace(/\s*(-----(?:BEGIN|END) [^-]+-----)\s*/g, "\n$1\n").trim();
}

function settingsOf(credential: ICredentialDataDecryptedObject): RedisSettings {
  const { namespace, allowEviction, caCertificate, tlsSkipVerify } = credential;
  return {
    address: addressOf(credential),
    options: {
      namespace: String(namespace ?? "").trim() || undefined,
      allowEviction: allowEviction === true,
      tlsCa: caCertificate ? pem(String(caCertificate)) : undefined,
      tlsSkipVerify: tlsSkipVerify === true || undefined,
    },
  };
}

export async function redisSettings(context: NodeContext): Promise<RedisSettings> {
  return settingsOf(await context.getCredentials("onceguardRedisApi"));
}

function linkTo(context: NodeContext, workflow: string | undefined, execution: string): string {
  return `${context.getInstanceBaseUrl().replace(/\/?$/, "/")}workflow/${workflow}/executions/${execution}`;
}

/** A view of the guard whose steps the audit log attributes to this workflow, and to its execution if there is one. */
export function attributed(guard: Guard, context: NodeContext): Guard {
  const { id, name } = context.getWorkflow();
  const execution = context.getExecutionId();
  return guard.as({
    who: `n8n: ${name ?? id}`.slice(0, 256),
    link: execution ? linkTo(context, id, execution) : undefined,
  });
}

/** For steps that hold nothing once the node has run. */
export async function withGuard<T>(context: IExecuteFunctions, use: (guard: Guard) => Promise<T>): Promise<T> {
  return withBorrowed(await redisSettings(context), (guard) => use(attributed(guard, context)));
}

/** The credential's test button. It opens a connection of its own, since a pooled one proves nothing about today. */
export async function testRedis({ data = {} }: ICredentialsDecrypted): Promise<INodeCredentialTestResult> {
  try {
    const { address, options } = settingsOf(data);
    const guard = await connect(address, options);
    await guard.ping().finally(() => guard.close());
    return { status: "OK", message: "Connected" };
  } catch (error) {
    return { status: "Error", message: messageOf(error) };
  }
}

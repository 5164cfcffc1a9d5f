import { type Command, Option } from "commander";
import { wholeNumber } from "../arguments.js";
import { checkedAddress, openGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { remark } from "../output.js";
import { onStopSignal } from "../stopping.js";

interface ServeFlags {
  config?: string;
  host?: string;
  port?: number;
  check?: boolean;
}

export function addServe(program: Command): void {
  program
    .command("serve")
    .description("Run the webhook gateway, the HTTP API and the dashboard")
    .addOption(new Option("--config <file>", "routes, schedules and sinks, in YAML").env("ONCEGUARD_CONFIG"))
    .addOption(new Option("--host <address>", "where to listen (default: 127.0.0.1)").env("ONCEGUARD_HOST"))
    .addOption(new Option("--port <number>", "(default: 8479)").env("ONCEGUARD_PORT").argParser(wholeNumber))
    .option("--check", "check the configuration and end, without connecting")
    .addHelpText(
      "after",
      `\nThe API's token is ONCEGUARD_TOKEN. Without it, one is made and kept in a file that only you can read.\n${examples(
        ["The API alone", "onceguard serve"],
        ["With gateway routes", "onceguard serve --config onceguard.yaml"],
      )}`,
    )
    .action(serve);
}

async function serve(flags: ServeFlags, command: Command): Promise<void> {
  const { createLog, loadConfig, loadToken, SIGN_IN_MINUTES, startService, warningsTo } = await import(
    "../../server/index.js"
  );
  const config = await loadConfig(flags.config || undefined);
  config.server.host = flags.host || config.server.host;
  config.server.port = flags.port ?? config.server.port;
  const { redis, namespace, tlsCa, tlsCert, tlsKey } = config;
  checkedAddress(command, { redis });
  const routes = Object.keys(config.routes);
  if (flags.check) {
    const parts = (["routes", "schedules", "sinks"] as const).map(
      (part) => `\n${part}: ${Object.keys(config[part]).join(", ") || "none"}`,
    );
    return remark(command, `The configuration is valid.${parts.join("")}`);
  }

  const token = loadToken();
  const log = createLog(config.server.logLevel);
  const guard = await openGuard(command, { redis, namespace, tlsCa, tlsCert, tlsKey, onWarning: warningsTo(log) });
  const told = new Promise(onStopSignal);
  const service = await startService({ guard, config, token: token.value, log });

  const { url } = service;
  log.info({ url, namespace: guard.namespace, routes }, "Listening.");
  const tokenPlace = token.file === undefined ? "ONCEGUARD_TOKEN" : token.file;
  const hooks = routes.map((route) => `\nWebhooks: ${url}/hooks/${route}`).join("");
  const dashboard = `\nDashboard: ${service.signInLink()} (signs you in once, within ${SIGN_IN_MINUTES} minutes)`;
  remark(command, `Listening on ${url}. The API's token is in ${tokenPlace}.${hooks}${dashboard}`);

  const cause = await Promise.race([told, service.fault]);
  log.info({ cause: String(cause) }, "Draining.");
  onStopSignal(() => process.exit(EXIT.failed));
  await service.stop();
  log.info("Stopped.");
  if (cause instanceof Error) throw cause;
}

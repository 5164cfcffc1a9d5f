import { type Command, Option } from "commander";
import { checkConnection, openGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { remark } from "../output.js";
import { settingOf } from "../settings.js";
import { onStopSignal } from "../stopping.js";

export function addServe(program: Command): void {
  program
    .command("serve")
    .description("Run the webhook gateway, the HTTP API and the dashboard")
    .addOption(new Option("--config <file>", "routes, schedules and sinks, in YAML").env("ONCEGUARD_CONFIG"))
    .addOption(new Option("--host <address>", "where to listen (default: 127.0.0.1)").env("ONCEGUARD_HOST"))
    .addOption(new Option("--port <number>", "(default: 8479)").env("ONCEGUARD_PORT"))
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

async function serve(flags: { check?: boolean }, command: Command): Promise<void> {
  const server = await import("../../server/index.js");
  const { createLog, loadToken, SIGN_IN_MINUTES, startService, warningsTo } = server;
  const given = (name: string) => settingOf<string>(command, name);

  // All that can be known without Redis is checked here, so that --check passes nothing that a start would refuse.
  const config = await server.loadConfig(given("config").value || undefined, process.env, flags.check);
  config.server = server.listeningOn(config.server, given("host"), given("port"));
  const { redis, namespace, tlsCa, tlsCert, tlsKey } = config;
  const connection = { redis, namespace, tlsCa, tlsCert, tlsKey };
  checkConnection(command, connection);
  server.checkToken();
  await server.checkListening(config.server);

  const routes = Object.keys(config.routes);
  if (flags.check) {
    const parts = (["routes", "schedules", "sinks"] as const).map(
      (part) => `\n${part}: ${Object.keys(config[part]).join(", ") || "none"}`,
    );
    return remark(command, `The configuration is valid.${parts.join("")}`);
  }

  const token = loadToken();
  const log = createLog(config.server.logLevel);
  const guard = await openGuard(command, { ...connection, onWarning: warningsTo(log) });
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

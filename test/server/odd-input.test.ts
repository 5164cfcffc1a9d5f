// Every field of every endpoint gets values that make no sense. A stray rejection would end the service, and fails this file.
import { expect, test } from "vitest";
import { useRedis } from "../support/guard.js";
import { serve } from "../support/service.js";

const redis = useRedis();

const ODD = [null, true, -1, 1.5, 1e21, "", "x", "\ud800", "x".repeat(3000), [], [""], [null], [[1]], {}, { id: {} }];
const ODD_IN_A_QUERY = ["", "x", "-1", "1e21", '["o",""]', "[null]", "x".repeat(3000)];
const USABLE = {
  ...{ key: "k", name: "n", token: "0123456789abcdef", fence: 1, value: 1, values: ["v"], messages: ["m"] },
  ...{ kind: "list", ids: "all", action: "check", itemId: 1, since: "1h", quiet: "1ms", lease: "100ms" },
};
const usable = (names: string[]) => Object.fromEntries(Object.entries(USABLE).filter(([name]) => names.includes(name)));

async function start(method: string) {
  const api = await serve(await redis.open());
  const { paths } = await (await api.request("/openapi.json")).json();
  const endpoints = Object.keys(paths).flatMap((path) => (paths[path][method] ? { path, ...paths[path][method] } : []));
  expect(endpoints.length).toBeGreaterThan(10);
  return { api, endpoints };
}

test("no field of a call causes a fault of the service", async () => {
  const { api, endpoints } = await start("post");
  for (const { path, requestBody } of endpoints) {
    const names = Object.keys(requestBody.content["application/json"].schema.anyOf[0].properties);
    const items = names.flatMap((name) => ODD.map((odd) => ({ ...usable(names), [name]: odd })));
    // Each its own batch, or a claim would wait for the one before it.
    if (path === "/v1/gather/claim") {
      for (const [n, item] of items.entries()) {
        if (item.name === USABLE.name) item.name = `n${n}`;
        item.quiet ??= USABLE.quiet;
      }
    }
    const answers = await (await api.post(path, items)).json();
    expect(
      items.filter((_, n) => answers[n].error?.status >= 500),
      path,
    ).toEqual([]);
  }
});

test("no parameter of a read causes a fault of the service", async () => {
  const { api, endpoints } = await start("get");
  for (const { path, parameters = [] } of endpoints) {
    const required = usable(parameters.filter((each) => each.required).map(({ name }) => name));
    const queries = parameters.flatMap(({ name }) => ODD_IN_A_QUERY.map((odd) => ({ ...required, [name]: odd })));
    const ask = async (query: Record<string, string>) => {
      const response = await api.request(`${path}?${new URLSearchParams(query)}`);
      await response.body?.cancel();
      expect(response.status, `${path} ${JSON.stringify(query).slice(0, 80)}`).toBeLessThan(500);
    };
    await Promise.all(queries.map(ask));
  }
});

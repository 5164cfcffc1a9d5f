import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, parseAddress, parseDuration, parseSize } from "../../src/core/index.js";
import { seeded } from "../support/seeded.js";
import { damaged, soup, unlessRefused } from "./text.js";

const ADDRESSES = [
  "redis://ann:pw@cache:6379/2?name=x&connectTimeout=100",
  "rediss+sentinel://:pw@a:26379,b/primary/1?sentinelPassword=x",
  "unix://ann:pw@/run/redis.sock?db=3",
  "[::1]:7000,b:7001,password=pw=,ssl=True,defaultDatabase=4,keepAlive=30",
  "x.redis.cache.windows.net:6380,serviceName=primary,syncTimeout=5000",
];
const ADDRESS_PIECES = [..."@:/?#,=%&[]!. -09a", "redis://", "%2F", "%zz", "::1", "65536", "ssl=", "db=", "__proto__="];

test("an address is read into usable parts, or refused as an address", () => {
  let accepted = 0;
  const property = fc.property(fc.oneof(damaged(ADDRESSES, ADDRESS_PIECES), soup(ADDRESS_PIECES)), (text) => {
    const address = unlessRefused(() => parseAddress(text), "INVALID_ADDRESS");
    if (address === undefined) return;
    accepted++;
    expect(Number.isSafeInteger(address.database) && address.database >= 0).toBe(true);
    expect(address.endpoints).not.toEqual([]);
    for (const { path, host, port } of address.endpoints) {
      expect(path ? !path.includes("\0") : /^[^\s/@]+$/.test(host) && port >= 1 && port <= 65_535).toBe(true);
    }
  });
  fc.assert(property, seeded(10_000));
  expect(accepted).toBeGreaterThan(1000);
});

test("a URL and a list of options say the same", () => {
  const word = fc.stringMatching(/^[\w=@:/?#%&+$-]{1,12}$/);
  const host = fc.tuple(
    fc.oneof(
      fc.domain(),
      fc.ipV4(),
      fc.ipV6().map((ip) => `[${ip}]`),
    ),
    fc.integer({ min: 1, max: 65_535 }),
  );
  const hosts = fc.array(
    host.map((parts) => parts.join(":")),
    { minLength: 1, maxLength: 4 },
  );
  const property = fc.property(hosts, word, word, fc.nat(99), fc.boolean(), (where, user, password, database, tls) => {
    const login = [user, password].map(encodeURIComponent).join(":");
    const url = parseAddress(`${tls ? "rediss" : "redis"}://${login}@${where}/${database}`);
    expect(url).toMatchObject({ user, password, database, tls, endpoints: where.map((label) => ({ label })) });
    expect(parseAddress(`${where},USER=${user}, password=${password},ssl=${tls},defaultDatabase=${database}`)).toEqual(
      url,
    );
  });
  fc.assert(property, seeded(500));
});

const UNITS = { ms: 1n, s: 1000n, m: 60_000n, h: 3_600_000n, d: 86_400_000n, w: 604_800_000n };
const AMOUNT_PIECES = [..."0159.,-+e \t\n", ...Object.keys(UNITS), "M", "S", "kb", "MB", "gb", "Infinity", "0x", "٣"];

test("a duration is its amount times its unit, to the millisecond", () => {
  const property = fc.property(fc.nat(9_999_999), fc.constantFrom(...Object.keys(UNITS)), (thousandths, unit) => {
    const text = `${Math.floor(thousandths / 1000)}.${String(thousandths % 1000).padStart(3, "0")}${unit}`;
    expect(parseDuration(text)).toBe(Number((BigInt(thousandths) * UNITS[unit] + 500n) / 1000n));
  });
  fc.assert(property, seeded(3000));
});

test("every count of milliseconds is read back from its shortest form", () => {
  const counts = fc
    .tuple(fc.nat(100_000), fc.constantFrom(...Object.values(UNITS)))
    .map(([count, unit]) => count * Number(unit));
  fc.assert(
    fc.property(counts, (ms) => parseDuration(formatDuration(ms)) === ms),
    seeded(3000),
  );
});

test.each([
  ["duration", parseDuration, /^(\d+(\.\d+)?\s*(ms|s|m|h|d|w),?\s*)+$/i],
  ["size", parseSize, /^\d+(\.\d+)?\s*([kmg]b?|b)$/i],
])("only a number with a unit is a %s", (_, parse, shape) => {
  const inputs = fc.oneof(soup(AMOUNT_PIECES, 5), damaged(["30s", "1.5h", "64mb"], AMOUNT_PIECES), fc.anything());
  const property = fc.property(inputs, (input) => {
    const amount = unlessRefused(() => parse(input), "INVALID_ARGUMENT");
    if (amount === undefined) return;
    expect(input.trim()).toMatch(shape);
    expect(Number.isInteger(amount) && amount >= 0).toBe(true);
  });
  fc.assert(property, seeded(5000));
});

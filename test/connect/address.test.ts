import fc from "fast-check";
import { expect, test } from "vitest";
import { formatAddress, parseAddress } from "../../src/core/redis/address.js";

const at = (host: string, port: number) => ({ endpoints: [{ host, port }] });

test.each([
  ["redis://cache", { ...at("cache", 6379), tls: false, database: 0 }],
  ["\uFEFF REDISS://cache:7000/3\r\n", { ...at("cache", 7000), tls: true, database: 3 }],
  ["redis://secret@cache", { ...at("cache", 6379), password: "secret" }],
  ["rediss://cache", { ...at("cache", 6379), tls: true }],
  ["valkey://ann:p%40ss%2C%25@[::1]/", { ...at("::1", 6379), user: "ann", password: "p@ss,%" }],
  ["redis://:a/b#c@d:e+f=@cache", { ...at("cache", 6379), password: "a/b#c@d:e+f=" }],
  ["redis://a:1,b:2?connectTimeout=250&family=0", { endpoints: [{ port: 1 }, { port: 2 }], connectTimeout: 250 }],
  [
    "redis+sentinel://:pw@a,b:5/main/2",
    { endpoints: [{ port: 26379 }, { port: 5 }], serviceName: "main", database: 2 },
  ],
  ["unix:///run/a@b.sock?db=1", { endpoints: [{ path: "/run/a@b.sock" }], database: 1 }],
  ["redis+unix://ann:pw@/run/r.sock", { endpoints: [{ path: "/run/r.sock" }], user: "ann", password: "pw" }],
  ["/run/r.sock", { endpoints: [{ path: "/run/r.sock" }] }],
  ["!/run/r.sock,password=x", { endpoints: [{ path: "/run/r.sock" }], password: "x" }],
  [
    "name.redis.cache.windows.net:6380,password=KEY=,ssl=True,abortConnect=False",
    { ...at("name.redis.cache.windows.net", 6380), password: "KEY=", tls: true },
  ],
  [" cache ,, SSL = on , PASSWORD=a,password=b,", { ...at("cache", 6380), password: "b" }],
  ["password=x,cache,serviceName=main", at("cache", 26379)],
  ["[::1]:7000,defaultDatabase=4,ssl=0", { ...at("::1", 7000), database: 4, tls: false }],
  ["name.redis.cache.windows.net:6380", { tls: true }],
  ["name.redis.cache.windows.net:6379", { tls: false }],
  ["name.redis.cache.usgovcloudapi.net", { endpoints: [{ port: 6380 }], tls: true, sharded: false }],
  ["name.westus.redis.azure.net", { endpoints: [{ port: 10_000 }], tls: true, sharded: true }],
  ["rediss://name.westus.redis.azure.net:10000?sharded=no", { sharded: false }],
  ["name.redisenterprise.cache.azure.net:10000,ssl=no", { tls: false }],
  ["a,sslProtocols=Tls11|Tls12,keepAlive=60", { tlsVersions: { maxVersion: "TLSv1.2" }, heartbeat: 60_000 }],
  ["redis://name.redis.cache.windows.net:6380", { tls: true }],
  ["redis://name.redis.cache.windows.net", { endpoints: [{ port: 6379 }], tls: false }],
  ["rediss://name.redis.cache.windows.net", { endpoints: [{ port: 6380 }], tls: true }],
  ["name.redis.cache.windows.net.example.com", { tls: false }],
  ["redis://cache?tls=true", { ...at("cache", 6379), tls: true }],
  ["rediss://cache/0?ssl_cert_reqs=CERT_REQUIRED", { tls: true, tlsSkipVerify: false }],
  ["redis://cache?ssl_cert_reqs=required&ssl_check_hostname=True", { tls: true, tlsSkipVerify: false }],
  ["rediss://cache?ssl_cert_reqs=ssl.CERT_NONE", { tls: true, tlsSkipVerify: true }],
  [
    "redis://cache?socket_timeout=2.5&socket_connect_timeout=3&decode_responses=True&health_check_interval=30",
    { asyncTimeout: 2500, connectTimeout: 3000 },
  ],
  ["redis+socket:///run/r.sock?virtual_host=2", { endpoints: [{ path: "/run/r.sock" }], database: 2 }],
  [
    "rediss://cache?commandTimeout=800&connectionName=web&maxRetriesPerRequest=null&tls.rejectUnauthorized=false",
    { asyncTimeout: 800, clientName: "web", tlsSkipVerify: true },
  ],
  [
    "rediss://cache?dial_timeout=3&read_timeout=1m30s&pool_size=10&skip_verify=true",
    { connectTimeout: 3000, asyncTimeout: 90_000, tlsSkipVerify: true },
  ],
  ["redis+ssl://cache?timeout=10s&database=3&verifyPeer=FULL", { tls: true, asyncTimeout: 10_000, database: 3 }],
  ["redis-sentinel://p#w@a,b/2#main", { password: "p#w", serviceName: "main", database: 2 }],
  ["rediss-sentinel://a?sentinelMasterId=main", { ...at("a", 26379), serviceName: "main", tls: true }],
])("reads %j", (address, expected) => {
  expect(parseAddress(address)).toMatchObject(expected);
});

test.each(["usgovcloudapi.net", "chinacloudapi.cn", "sovcloud-api.de", "sovcloud-api.fr", "sovcloud-api.sg"])(
  "Azure's hosts under %s are read as those of the public cloud",
  (cloud) => {
    const cache = { endpoints: [{ port: 6380 }], tls: true, sharded: false };
    expect(parseAddress(`name.redis.cache.${cloud},password=KEY`)).toMatchObject(cache);
    const managed = { endpoints: [{ port: 10_000 }], tls: true, sharded: true };
    expect(parseAddress(`name.region.redis.${cloud},password=KEY`)).toMatchObject(managed);
  },
);

test.each([
  ["", /not set/],
  [undefined, /not set/],
  [{ password: "SECRET" }, /must be a string/],
  ["http://:SECRET@cache", /scheme/],
  ["redis://", /no host/],
  ["redis://ann:SECRET", /host 1/],
  ["redis://:SECRET@cache:70000", /port/],
  ["redis://:SECRET@cache/x", /database/],
  ["redis://:SECRET%zz@cache", /%25/],
  ["redis://cache?password=x@SECRET", /%40/],
  ["redis://cache,password=SECRET", /host 2/],
  ["redis:/:SECRET@cache", /host 1/],
  ["rediss://cache?ssl=false", /TLS/],
  ["redis+sentinel://cache", /SERVICE_NAME/],
  ["password=SECRET", /no host/],
  ["cache,SECRET=", /part 2 is not a known option/],
  ["cache,constructor=SECRET", /not a known option/],
  ["cache;password=SECRET", /part 1/],
  ["cache,ssl=SECRET", /ssl must be true or false/],
  ["cache,proxy=Twemproxy", /proxy/],
  ["cache,tunnel=http:x", /tunnel/],
  ["cache,$CONFIG=", /\$COMMAND=/],
  ["cache,sslProtocols=Tls11", /sslProtocols/],
  ["rediss://cache?tls=false", /TLS/],
  ["redis://cache?password=a&SECRET=b", /parameter 2 is not a known option.*%26/],
  ["rediss://cache?ssl_cert_reqs=SECRET", /ssl_cert_reqs must be required or none/],
  ["rediss://cache?ssl_ca_certs=/SECRET.pem", /ssl_ca_certs.*tlsCa/],
  ["rediss://cache?ssl_check_hostname=false", /sslHost/],
  ["redis://cache?timeout=5", /timeout must be a time above 0 with its unit/],
  ["redis://cache?read_timeout=SECRET", /read_timeout must be a time/],
  ["redis://cache?keyPrefix=SECRET", /keyPrefix.*namespace/],
  ["redis://a?addr=b:7000", /commas between the hosts/],
  ["sentinel://:SECRET@a;sentinel://:SECRET@b", /redis\+sentinel:/],
  ["redis-sentinel://a/0", /#SERVICE_NAME/],
  ["redis-cli --tls -u redis://default:SECRET@cache:6379", /URL alone/],
  ['REDIS_URL="rediss://:SECRET@cache"', /URL alone/],
  ["a,".repeat(101), /more than 100/],
])("refuses %j without quoting it", (address, reason) => {
  const refusal = { code: "INVALID_ADDRESS", message: expect.stringMatching(reason) };
  expect(() => parseAddress(address)).toThrow(expect.objectContaining(refusal));
  expect(() => parseAddress(address)).not.toThrow(/SECRET/i);
});

test("separate fields survive the trip through an address", () => {
  const text = fc.string({ unit: "grapheme", minLength: 1 });
  const fields = fc.record({ user: text, password: text, database: fc.nat(15) });
  fc.assert(
    fc.property(fields, fc.constantFrom("cache", "::1", "/run/my redis?.sock"), (login, host) => {
      const endpoint = host.startsWith("/") ? { path: host } : { host, port: 6379 };
      expect(parseAddress(formatAddress({ ...login, host }))).toMatchObject({ ...login, endpoints: [endpoint] });
    }),
    { seed: 1 },
  );
  expect(() => formatAddress({ host: "cache/2?name=x" })).toThrow(/host 1/);
});

test("whatever a password holds, none of it is shown", () => {
  const pieces = fc.array(fc.constantFrom("SECRET", ..."@:/?#,=%& []$"), { maxLength: 8 });
  const forms = fc.constantFrom("redis://ann:PW@cache:1/0", "cache:1,password=PW,ssl=true", "unix://:PW@/r.sock");
  fc.assert(
    fc.property(pieces, forms, (password, form) => {
      let shown: string;
      try {
        shown = String(parseAddress(form.split("PW").join(password.join(""))).endpoints.map(({ label }) => label));
      } catch (error) {
        expect(error).toMatchObject({ code: "INVALID_ADDRESS" });
        shown = String(error);
      }
      expect(shown).not.toMatch(/SECRET/i);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("quotes left by an env file are named as the fault", () => {
  expect(() => parseAddress('"redis://:secret@cache"')).toThrow(/quotation mark/);
});

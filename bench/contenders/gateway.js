// Signed webhooks, as wrk sends them.
import { createHmac } from "node:crypto";
import { settings } from "../harness/settings.js";
import { SECRET, scratchFile } from "../harness/wrk.js";

const MAX_RATE = 100_000;
let turns = 0;

/** An order with line items, as JSON of this many bytes. ID stands for its 18 characters of id. */
export function bodyOf(bytes) {
  const line = (n) => ({
    sku: `SKU-${1000 + n}`,
    title: `Article number ${n}`,
    quantity: n,
    price: 19.99,
    taxable: true,
  });
  const event = {
    id: "ID",
    type: "order.paid",
    lines: Array.from({ length: Math.floor(bytes / 100) - 1 }, (_, n) => line(n)),
  };
  return JSON.stringify({ ...event, note: "x".repeat(bytes - JSON.stringify(event).length - 26) });
}

const hmac = (text) => createHmac("sha256", SECRET).update(text).digest("hex");

/** wrk scripts in which every event is new. GitHub's id is in a header; Stripe's is inside the signed body. */
export const SENDERS = {
  github(template) {
    const body = template.replace("ID", "evt_00000000000000");
    return `
      local headers = { ["Content-Type"] = "application/json", ["X-Hub-Signature-256"] = "sha256=${hmac(body)}", ["X-GitHub-Delivery"] = "ID" }
      local before, after
      local count = 1e9
      function init() before, after = wrk.format("POST", "/hooks/github", headers, [==[${body}]==]):match("^(.-)ID(.*)$") end
      function request()
        count = count + 1
        return before .. "${++turns}-" .. count .. after
      end`;
  },
  stripe(template) {
    const time = Math.floor(Date.now() / 1000);
    const first = ++turns * 1e9 + 1e13;
    const sign = (_, n) => hmac(`${time}.${template.replace("ID", `evt_${first + n}`)}`);
    const signatures = Array.from({ length: MAX_RATE * Math.ceil(settings.seconds) }, sign).join("");
    return `
      local signatures = io.open(${JSON.stringify(scratchFile("signatures", signatures))}):read("*a")
      local headers = { ["Content-Type"] = "application/json", ["Stripe-Signature"] = "t=${time},v1=SIGNATURE" }
      local head, middle, tail
      local count = -1
      function init()
        local text = wrk.format("POST", "/hooks/stripe", headers, [==[${template.replace("ID", "evt_00000000000000")}]==])
        head, middle, tail = text:match("^(.-)SIGNATURE(.-evt_)00000000000000(.*)$")
      end
      function request()
        count = count + 1
        return head .. signatures:sub(count * 64 + 1, count * 64 + 64) .. middle .. string.format("%.0f", ${first} + count) .. tail
      end`;
  },
};

-- The queues of all locks share one sorted set, ordered by member:
--
--   | key length | key | turn (a big-endian double, which sorts as text) | token (16) | inbox (16) |
--
-- A lock's own field ends with a zero byte and the clients that have waiters, so that a dead client's places can go:
--
--   | inbox (16) | alive until | limit | whether it is subscribed to wake-ups |
-- @keys waiters
local CLIENT = '<c16dI2B'

local function queuePrefix(key)
  return pack('>I2c0', #key, key)
end

local function queueRange(key)
  local prefix = queuePrefix(key)
  return '[' .. prefix, '(' .. prefix .. '\255'
end

-- By inbox. `rest` is from decodeField.
local function decodeClients(rest)
  local clients, at = {}, 2
  while at <= #rest do
    local inbox, aliveUntil, limit, subscribed
    inbox, aliveUntil, limit, subscribed, at = unpacked(CLIENT, rest, at)
    clients[inbox] = { aliveUntil = aliveUntil, limit = limit, isSubscribed = subscribed == 1 }
  end
  return clients
end

local function encodeClients(clients)
  local parts = { '\0' }
  for inbox, client in pairs(clients) do
    parts[#parts + 1] = pack(CLIENT, inbox, client.aliveUntil, client.limit, client.isSubscribed and 1 or 0)
  end
  return table.concat(parts)
end

local function anyAlive(clients, time)
  for _, client in pairs(clients) do
    if client.aliveUntil > time then return true end
  end
end

-- The queues of all locks share one sorted set, ordered by member:
--
--   | key length | key | turn (a big-endian double, which sorts as text) | token (16) | inbox (16) |

local function queuePrefix(key)
  return pack('>I2c0', #key, key)
end

local function queueRange(key)
  local prefix = queuePrefix(key)
  return '[' .. prefix, '(' .. prefix .. '\255'
end

-- The Redis names that the client gives a script besides the partition's keys. redis/keys.ts builds them all.

local givenNames = cjson.decode(ARGV[5])

-- The running operation's `touches`, in order. Past its own come those of others.
local function touchedKeys()
  local first = givenNames[current + 1]
  return KEYS[first], KEYS[first + 1], KEYS[first + 2], KEYS[first + 3], KEYS[first + 4], KEYS[first + 5]
end

-- Tells waiting clients (all, or the one with this inbox) about `topic`, and returns how many heard. Waiters also
-- poll, so a user who may not publish is no error.
local function wake(topic, inbox)
  return redis.pcall('PUBLISH', givenNames[1] .. (inbox or ''), topic)
end

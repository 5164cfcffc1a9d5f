-- What a feature's operations can use, besides `now`, `call`, `pack` and `unpacked` from open.lua.
--
-- A feature adds   operations[action] = function(key, token, params, payload)   which returns
--   outcome   a word, logged as it is. "full" (the caller gets OUT_OF_MEMORY) and "late" are the engine's.
--   fence, tally, detail   optional: two numbers that are logged, and any reply value, which is not.
--
-- Writes survive an error, so an operation checks first and writes last. Hashes are read once per batch and written once at
-- its end; an operation that writes to Redis directly calls hasRoom() before it does.

local operations = {}
local atCommit = {} -- functions to run after the last operation, before hashes are written
local current = 0 -- the index of the running operation
local logged = true -- an operation that changes nothing worth an audit event sets this to false
table.remove(storedLeases, 1) -- the state, so that the rest line up with `keys`
local leases = { key = LEASES, fetched = storedLeases, changed = {} }
local hashes = { leases }

-- Rises with the clock, so it keeps rising after a restart that lost the counter.
local function nextFence()
  lastFence = lastFence < micros and micros or lastFence + 1
  return lastFence
end

-- Redis refuses a script for lack of memory only at its first write. So the first write is a probe that changes
-- nothing; if it is refused, a delete that changes nothing opens the way for the operations that must go through.
-- Operations that start new work return "full" when this is false.
local room, fatal
local function hasRoom()
  if room == nil then
    local probe = redis.pcall('HSETNX', LEASES, STATE, firstState)
    if type(probe) == 'table' then
      if not string.find(probe.err, 'OOM ', 1, true) then
        fatal = probe
        error(probe)
      end
      call('HDEL', LEASES, '-')
    end
    room, hasWritten = type(probe) ~= 'table', true
  end
  return room
end

local function openHash(key)
  local hash = { key = key, changed = {} }
  hashes[#hashes + 1] = hash
  return hash
end

-- The field's value, or false. The first read of an operation's own key fetches the keys of the whole batch.
local function read(hash, field)
  local value = hash.changed[field]
  if value ~= nil then return value end
  if field ~= keys[current] then return call('HGET', hash.key, field) end
  if not hash.fetched then hash.fetched = call('HMGET', hash.key, unpack(keys)) end
  return hash.fetched[current]
end

-- false deletes the field.
local function write(hash, field, value)
  hash.changed[field] = value
end

local decodedParams = {}
for i, params in ipairs(paramsList) do decodedParams[paramsTexts[i]], params.text = params, paramsTexts[i] end
local function paramsOf(text)
  local params = decodedParams[text]
  if not params then
    params = cjson.decode(text)
    params.text = text
    decodedParams[text] = params
  end
  return params
end

-- An event besides the operation's own. cjson would round a fence, so it goes as text.
local extraEvents
local function log(action, key, outcome, fence, attempt)
  extraEvents = extraEvents or {}
  extraEvents[#extraEvents + 1] = { action, key, outcome, string.format('%.0f', fence or 0), attempt or 0 }
end

-- Tells waiting clients (all, or the one with this inbox) about `topic`, and returns how many heard. Waiters also
-- poll, so a user who may not publish is no error.
local function wake(topic, inbox)
  return redis.pcall('PUBLISH', 'onceguard:' .. string.match(LEASES, '{([^:]+)') .. ':wake:' .. (inbox or ''), topic)
end

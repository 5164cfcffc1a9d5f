-- The start of every script: the batch (drawn in frame.ts), the clock and the partition's state.
-- @keys leases

local ARGV, call, pack, unpack, unpacked = ARGV, redis.call, struct.pack, unpack, struct.unpack

local clock = call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = (micros - micros % 1000) / 1000

local keys = cjson.decode(ARGV[2])
local batchSize = #keys
local mode = tonumber(ARGV[4])
local grantsUntil, resent = (mode - mode % 64) / 64, mode % 2 >= 1
local audited, waits, countsReplicas = mode % 4 >= 2, mode % 8 >= 4, mode % 16 >= 8
local repeatsKeys, migrates = mode % 32 >= 16, mode % 64 >= 32

local paramsTexts, paramsList = { ARGV[3] }, { false }
if string.find(ARGV[3], '\n', 1, true) then
  paramsTexts = {}
  for text in string.gmatch(ARGV[3], '[^\n]+') do paramsTexts[#paramsTexts + 1] = text end
end
for i = 1, #paramsTexts do
  paramsList[i] = cjson.decode(paramsTexts[i])
  paramsList[i].text = paramsTexts[i]
end

-- A hash is read once a batch, and its changes are written by close.lua: a new value, or false to delete the field.
local leases = { key = LEASES, changes = {}, fetched = false }
local hashes = { leases, nil }

-- The format and the state are fields of the lease hash, so they cost no command of their own.
local FORMAT, FORMAT_FIELD, STATE_FIELD = '3', '', 'state'
keys[batchSize + 1], keys[batchSize + 2] = FORMAT_FIELD, STATE_FIELD
if repeatsKeys then -- The field of a lock with a thousand holders is too large to fetch for each operation.
  local fields, places = {}, {}
  for _, key in ipairs(keys) do
    if not places[key] then places[key], fields[#fields + 1] = #fields + 1, key end
  end
  local values = call('HMGET', LEASES, unpack(fields))
  leases.fetched = {}
  for i, key in ipairs(keys) do leases.fetched[i] = values[places[key]] end
else
  leases.fetched = call('HMGET', LEASES, unpack(keys))
end
local storedFormat, storedState = leases.fetched[batchSize + 1], leases.fetched[batchSize + 2]
local isClosing = storedFormat == '3 closing' -- see migration/index.ts
if storedFormat and storedFormat ~= FORMAT and not (isClosing or migrates) then
  return redis.error_reply('FORMAT ' .. (#storedFormat < 16 and storedFormat or '2'))
end

-- Being over 64 bytes, the state also keeps the hash out of the listpack encoding, which Redis searches linearly.
local STATE = '<ddddddddddd'
local firstState = storedState or pack(STATE, micros, 0, 0, 0, 0, 0, 0, now + 1000, 65536, 0, 0)
local createdAt, lastFence, -- a new createdAt tells clients that Redis has lost the partition
  events, eventBytes, ran, stopped, failed, -- running totals of the audit log
  sweepAt, sweepAtBytes, -- the next sweep is due at this time, or at this many eventBytes
  freeBytes, -- see budget.lua
  lastNameNumber = unpacked(STATE, firstState) -- see record/names.lua

local current = 1 -- the index of the running operation
local logged = true -- an operation that changes nothing worth an audit event sets this to false
local extraEvents -- see log.lua
local atEnd = {} -- functions to run after the last operation, before the hashes are written
local hasWritten, fatal = false, nil -- see room.lua

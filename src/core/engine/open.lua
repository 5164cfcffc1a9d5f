-- The start of every script: the batch (drawn in frame.ts), the clock and the partition's state.
-- @keys leases

local ARGV, call, pack, unpack, unpacked = ARGV, redis.call, struct.pack, unpack, struct.unpack

local clock = call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = (micros - micros % 1000) / 1000

local keys = cjson.decode(ARGV[2])
local batchSize = #keys
local resent, audited, waits, countsReplicas, repeats, migrates, sizeBits = string.byte(ARGV[1], 1, 7)
resent, audited, waits, countsReplicas = resent == 1, audited == 1, waits == 1, countsReplicas == 1

local paramsTexts, paramsList = { ARGV[3] }, { false }
if string.find(ARGV[3], '\n', 1, true) then
  paramsTexts = {}
  for text in string.gmatch(ARGV[3], '[^\n]+') do paramsTexts[#paramsTexts + 1] = text end
end
for i = 1, #paramsTexts do paramsList[i] = cjson.decode(paramsTexts[i]) end

-- The format and the state are fields of the lease hash, so they cost no command of their own.
local FORMAT, FORMAT_FIELD, STATE_FIELD = '3', '', 'state'
local storedLeases -- those two, then the field of each operation
if repeats == 2 then -- The field of a lock with a thousand holders is too large to fetch for each operation.
  local fields, places = { FORMAT_FIELD, STATE_FIELD }, {}
  for _, key in ipairs(keys) do
    if not places[key] then places[key], fields[#fields + 1] = #fields + 1, key end
  end
  local values = call('HMGET', LEASES, unpack(fields))
  storedLeases = { values[1], values[2] }
  for i, key in ipairs(keys) do storedLeases[i + 2] = values[places[key]] end
else
  storedLeases = call('HMGET', LEASES, FORMAT_FIELD, STATE_FIELD, unpack(keys))
end
local storedFormat, storedState = storedLeases[1], storedLeases[2]

-- No lease is granted to a caller that has given up by now, or while a newer release waits for work to end.
local isClosing = storedFormat == '3 closing'
local refusesLeases = ARGV[4] ~= '' and (isClosing and 'outdated' or now - ARGV[4] > 0 and 'late')
if storedFormat and storedFormat ~= FORMAT and not isClosing and migrates == 0 then
  return redis.error_reply('FORMAT ' .. (#storedFormat < 16 and storedFormat or '2')) -- see migration/index.ts
end

-- Being over 64 bytes, the state also keeps the hash out of the listpack encoding, which Redis searches linearly.
local STATE = '<ddddddddddd'
local firstState = storedState or pack(STATE, micros, 0, 0, 0, 0, 0, 0, now + 1000, 65536, 0, 0)
local createdAt, lastFence, -- a new createdAt tells clients that Redis has lost the partition
  events, eventBytes, ran, stopped, failed, -- running totals of the audit log
  sweepAt, sweepAtBytes, -- the next sweep is due at this time, or at this many eventBytes
  freeBytes, -- see budget.lua
  lastNameNumber = unpacked(STATE, firstState) -- see record/names.lua

local current = 1 -- the index of the operation that is being decided
local logged -- an operation that changes nothing worth an audit event sets this to false
local probePassed, hasWritten, fatal -- see room.lua

-- What close.lua writes and answers.
local leaseChanges = repeats > 0 and {} -- by field: a new value, or false to delete it
local leaseSets, leaseDeletes = { nil, nil, nil, nil }, nil -- the same as arguments, which is quicker where no key repeats
local recordSets -- the arguments of one more HSET
local reply, replySize = { false, false, now, 0, 0, -1, 0, nil }, 7 -- then the details
local results, outcomes, timesLogged, extraEvents = { 0, 0 }, { nil }, { nil }, nil

local function numberOf(list, times, outcome)
  local number = 1
  while list[number] and list[number] ~= outcome do number = number + 1 end
  list[number], times[number] = outcome, times[number] or 0
  return number
end

-- Adds changes by field to the arguments of an HSET and an HDEL, and sends those. Returns whether it has written.
local function writeChanges(key, changes, sets, deletes, opener)
  local setSize, deleteSize = #sets, deletes and #deletes or 0
  if changes then
    deletes = deletes or {}
    for field, value in next, changes do
      if value then
        sets[setSize + 1] = field
        sets[setSize + 2] = value
        setSize = setSize + 2
      else
        deleteSize = deleteSize + 1
        deletes[deleteSize] = field
      end
    end
  end
  for from = 1, deleteSize, 4000 do -- unpack has a limit
    call('HDEL', key, unpack(deletes, from, deleteSize < from + 3999 and deleteSize or from + 3999))
  end
  if opener and deleteSize == 0 and setSize > 0 then call('HDEL', opener, '-') end -- see room.lua
  for from = 1, setSize, 4000 do
    call('HSET', key, unpack(sets, from, setSize < from + 3999 and setSize or from + 3999))
  end
  return setSize + deleteSize > 0
end

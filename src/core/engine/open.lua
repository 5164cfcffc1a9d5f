-- The start of every script: the batch (drawn in frame.ts), the clock and the partition's state.
-- This and close.lua define no functions. Lua builds each one anew on every call, which a shortcut must not pay for.

local ARGV, call, pack, unpack, unpacked = ARGV, redis.call, struct.pack, unpack, struct.unpack

local clock = call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = (micros - micros % 1000) / 1000

local keys = cjson.decode(ARGV[2])
local count = #keys
local DASH = 45
local distinct, resent, audited, waits, countsReplicas = string.byte(ARGV[4], 1, 5)
local manyRepeats = distinct == 77 -- "M"
distinct, resent, audited = distinct ~= DASH and not manyRepeats, resent ~= DASH, audited ~= DASH
waits, countsReplicas = waits ~= DASH, countsReplicas ~= DASH
local isLate = #ARGV[4] > 5 and now - string.sub(ARGV[4], 6) > 0 -- for a lease: its caller has given up by now
local heads = { unpacked(string.rep('BBc16', count), ARGV[1]) } -- params number, payload number, token; for each operation

-- Here and in the shortcuts a new table has room for a lone operation, since growing one costs more than making it.
local paramsTexts, paramsList = { ARGV[3] }, { false }
if string.find(ARGV[3], '\n', 1, true) then
  paramsTexts = {}
  for text in string.gmatch(ARGV[3], '[^\n]+') do paramsTexts[#paramsTexts + 1] = text end
end
for i = 1, #paramsTexts do paramsList[i] = cjson.decode(paramsTexts[i]) end

-- The partition's state is a field of the lease hash, so it costs no call of its own. Its 88 bytes also keep that hash
-- out of the listpack encoding, which Redis scans linearly.
local STATE, STATE_FORMAT = '', '<ddddddddddd'
local storedLeases -- the state, then the field of each operation
if manyRepeats then -- The field of a lock with a thousand holders is too large to copy for each operation.
  local fields, places = { STATE }, {}
  for i = 1, count do
    if not places[keys[i]] then places[keys[i]], fields[#fields + 1] = #fields + 1, keys[i] end
  end
  local values = call('HMGET', LEASES, unpack(fields))
  storedLeases = { values[1] }
  for i = 1, count do storedLeases[i + 1] = values[places[keys[i]]] end
else
  storedLeases = call('HMGET', LEASES, STATE, unpack(keys))
end

local storedState = storedLeases[1]
local firstState = storedState or pack(STATE_FORMAT, micros, 0, 0, 0, 0, 0, 0, now + 1000, 0, 0, 0)
local createdAt, lastFence, events, eventBytes, ran, stopped, failed, sweepAt, sweepCursor, auditAge, auditBytes =
  unpacked(STATE_FORMAT, firstState)
local eventsBefore = events

-- What the operations leave for close.lua. They also add what they logged to events, ran, stopped and failed.
local FLAGS, UNLOGGED, HAS_DETAIL, TALLY = 256, 64, 128, 65536
local reply = { false, false, now, 0, 0, -1, 0, nil } -- then the details
local results -- two numbers an operation: params number + FLAGS * flags + TALLY * tally, and its fence
local outcomes -- the outcome words with spaces between, then any extra events on a second line
local leaseWrites = { nil, nil, nil, nil } -- fields and values still to be set
local hasWritten = false

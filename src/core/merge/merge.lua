-- Takes in fields of another server's hash, keeping whichever side better prevents a repeat.
-- Follows lease-format.lua and record-format.lua.
-- KEYS: a partition's records, leases and schedules. ARGV: which of these, then fields and values in turn.
local RECORDS, LEASES, SCHEDULES = unpack(KEYS)
local call, now = redis.call, redis.call('TIME')[1] * 1000

-- Whether a record says that the work is done, and until when it counts.
local function standingOf(record)
  if not record then return false, 0 end
  local kind, _, _, _, expiresAt = struct.unpack(RECORD_HEAD, record)
  return kind ~= FAILED and expiresAt > now, expiresAt
end

local function isRunning(lease)
  return lease and select(2, struct.unpack(LEASE_HEAD, lease)) > now
end

local merge = {}

function merge.records(field, record)
  local isDone, expiresAt = standingOf(record)
  local wasDone, expiredAt = standingOf(call('HGET', RECORDS, field))
  if (wasDone and not isDone) or (wasDone == isDone and expiredAt >= expiresAt) then return end
  -- A key has a lease or a record, never both.
  local lease = call('HGET', LEASES, field)
  if lease and (not isDone or isRunning(lease)) then return end
  call('HDEL', LEASES, field)
  call('HSET', RECORDS, field, record)
end

function merge.leases(field, lease)
  local ours = call('HGET', LEASES, field)
  -- The field '' is the partition's state.
  if ours and (field == '' or isRunning(ours) or not isRunning(lease)) then return end
  if standingOf(call('HGET', RECORDS, field)) then return end
  call('HDEL', RECORDS, field)
  call('HSET', LEASES, field, lease)
end

-- A schedule starts with its cursor, which only moves forward.
function merge.schedules(field, schedule)
  local ours = call('HGET', SCHEDULES, field)
  if ours and struct.unpack('<d', ours) >= struct.unpack('<d', schedule) then return end
  call('HSET', SCHEDULES, field, schedule)
end

for i = 2, #ARGV, 2 do merge[ARGV[1]](ARGV[i], ARGV[i + 1]) end

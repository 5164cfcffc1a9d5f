-- Whether Redis has memory for new work.
-- @needs engine/budget

-- A full Redis refuses a script at its first write that could take memory, and lets all writes through once one has
-- passed. So the first write is a probe that changes nothing. If that is refused, a delete of a field that does not
-- exist passes in its place, so that work which is already running can still be recorded.
-- Call this before writing to Redis directly. It returns whether the probe passed.
local function allowWrites()
  if probePassed == nil then
    local probe = redis.pcall('HSETNX', LEASES, FORMAT_FIELD, FORMAT)
    if type(probe) == 'table' then
      if not string.find(probe.err, 'OOM ', 1, true) then
        fatal = probe
        error(probe)
      end
      call('HDEL', LEASES, '-')
    end
    probePassed, hasWritten = type(probe) ~= 'table', true
  end
  return probePassed
end

-- An operation that starts work returns "full" when this is false. One that ends work goes on.
local function hasRoom()
  if probePassed or allowWrites() then
    if freeBytes <= 0 then measureMemory(true) end
    if freeBytes > 0 then return true end
  end
  -- A refusal is no event, but the partition is not idle, and only a sweep can make room.
  sweepAt = math.min(sweepAt, now + 1000)
  return false
end

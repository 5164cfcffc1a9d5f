-- From format 2 to 3. Each stage does a millisecond or two of work, and returns whether it is done. Doing any part of it
-- twice is harmless.
-- @needs migration/stages engine/given-names lease/lease record/records record/names record/large-values sweep/state
-- @needs delivery/state lease/hold
-- @keys format2Records format2Expiry format2Unnamed waiters queues

-- Its state was in the field that now holds the format. That is too short for it, so its scripts fail before they write.
local function takeOverState()
  local state = { unpacked('<ddddddddddd', storedFormat) }
  createdAt, lastFence, events, eventBytes, ran, stopped, failed = unpack(state)
  local maxAge, maxBytes = state[10], state[11]
  saveSweepState({ cursors = {}, maxAge = maxAge > 0 and maxAge or nil, maxBytes = maxBytes > 0 and maxBytes or nil })
end

-- An exporter always has a lease, and is safe to cut off. A fence of 0 was a lock's waiting client.
local function isWorking(field, lease, time)
  return lease.deadline > time and lease.fence > 0 and not string.find(field, '^sink:')
end

-- Format 2 had no waiting clients after the leases, and no state but in the field "".
local function leasesIn(field, stored)
  return string.find(field, ':', 1, true) and decodeField(stored) or {}
end

local function hasRunningWork()
  local page = call('HSCAN', LEASES, '0', 'COUNT', 300)[2]
  for i = 1, #page, 2 do
    for _, lease in ipairs(leasesIn(page[i], page[i + 1])) do
      if isWorking(page[i], lease, now) then return true end
    end
  end
end

-- Work that was running can no longer report its end, so it is held rather than run again.
local function convertLeases(progress)
  local page, isLast = nextPage(progress, 'HSCAN', LEASES, 'COUNT', 200)
  for i = 1, #page, 2 do
    local field, kept = page[i], {}
    local kind = string.match(field, '^(%a+):')
    local isDelivery = kind == 'list' or kind == 'gather' or kind == 'route'
    for _, lease in ipairs(leasesIn(field, page[i + 1])) do
      if isDelivery and lease.fingerprint ~= '' then lease.flags, lease.fingerprint = HAS_JOB, '' end
      if (isDelivery or kind == 'o') and isWorking(field, lease, progress.startedAt) then holdOnCrash(lease) end
      if lease.fence > 0 then kept[#kept + 1] = lease end
    end
    if kind then leases.changes[field] = #kept > 0 and encodeField(kept, '') end
  end
  return isLast
end

-- Large values that were sent ahead. One that a record names gets its deadline in the next stage.
local function listUnnamedValues()
  local members = call('SPOP', FORMAT2_UNNAMED, 500)
  for _, member in ipairs(members) do call('ZADD', LARGE_EXPIRY, 0, string.sub(member, 1, 16)) end
  return #members < 500
end

local function convertRecord(field, stored)
  local kind, _, fence, attempt, expiresAt, endedAt, token, fingerprint, link, valueAt =
    unpacked('<BI2dI4ddc16Bc0I2c0', stored)
  local value = string.sub(stored, valueAt)
  if kind == DONE_LARGE then keepLarge(value, expiresAt) end
  if expiresAt <= now or string.find(field, '^track%-receipts:') then return end

  -- An id was "seen:LENGTH:QUEUE" and the id, or "add:TOKEN"; its value was what is now its fence.
  local length, queueAt = string.match(field, '^seen:(%d+):()')
  if length then
    field = idField(string.sub(field, queueAt, queueAt + length - 1), string.sub(field, queueAt + length), expiresAt)
  end
  if length or string.find(field, '^add:') then fence, value = tonumber(value), '' end
  if kind == FAILED and value == '?' then kind, value = DOUBTFUL, '' end
  records.changes[field] =
    encodeRecord(kind, expiresAt, fence, attempt, ownerOf(token), endedAt, fingerprint, shortenLink(link, expiresAt), value)
end

-- The old hash is emptied as it goes, so the memory is not needed twice.
local function moveRecords(progress)
  local page, fields = nextPage(progress, 'HSCAN', FORMAT2_RECORDS, 'COUNT', 200), {}
  for i = 1, #page, 2 do
    convertRecord(page[i], page[i + 1])
    fields[#fields + 1] = page[i]
  end
  if #fields > 0 then call('HDEL', FORMAT2_RECORDS, unpack(fields)) end
  return call('EXISTS', FORMAT2_RECORDS) == 0
end

local function emptySortedSet(key)
  return function() return call('ZREMRANGEBYRANK', key, 0, 499) < 500 end
end

-- Adds up the queue's bytes. A suspect job had the time -1. Redis copies the values that it scans past, which can
-- be large, so it is given one field at a time.
local function convertQueue(progress, jobsKey)
  local stored = call('HGET', jobsKey, '')
  if not stored or #stored ~= 88 then return true end
  local cost, isLast = 0
  repeat
    local page
    page, isLast = nextPage(progress, 'HSCAN', jobsKey, 'MATCH', 'j*', 'COUNT', 1)
    for i = 1, #page, 2 do
      local job = cmsgpack.unpack(page[i + 1])
      progress.total, cost = (progress.total or 0) + sizeOf(job), cost + 8000 + job.bytes + #page[i + 1] * 10
      if job.readyAt == -1 then
        job.readyAt, job.isSuspect = now, true
        call('HSET', jobsKey, page[i], cmsgpack.pack(job))
      end
    end
    cost = cost + 4000
  until isLast or cost > 2 ^ 21
  if isLast then call('HSET', jobsKey, '', stored .. pack('<dd', progress.total or 0, 0)) end
  return isLast
end

defineMigration({
  isFor = function(format) return #format == 88 end,
  hasRunningWork = hasRunningWork,
  start = takeOverState,
  stages = {
    convertLeases, listUnnamedValues, moveRecords, emptySortedSet(FORMAT2_EXPIRY), emptySortedSet(WAITERS),
    forEachQueue(convertQueue),
  },
})

-- Gives back the memory of what has already expired. Every reader checks deadlines itself, so when a sweep runs
-- changes no answer. Each part does a bounded amount, about a millisecond's worth, and says whether it left any.

local function sweepRecords()
  local budget = 600
  while true do
    local members = call('ZRANGEBYSCORE', EXPIRY, '-inf', now, 'LIMIT', 0, 16)
    for done, member in ipairs(members) do
      local fields, expired = cjson.decode(member), {}
      for i, record in ipairs(call('HMGET', RECORDS, unpack(fields))) do
        budget = budget - 1 - (record and #record or 0) / 1000
        if record then
          local kind, _, _, _, expiresAt = unpacked(RECORD_HEAD, record)
          if expiresAt <= now then
            expired[#expired + 1] = fields[i]
            if kind == DONE_LARGE then budget = budget - 10 * call('HDEL', PARCELS, parcelOf(record)) end
          end
        end
      end
      if #expired > 0 then call('HDEL', RECORDS, unpack(expired)) end
      budget = budget - 2
      if budget <= 0 or done == #members then
        call('ZREMRANGEBYRANK', EXPIRY, 0, done - 1)
        if budget <= 0 then return true end
      end
    end
    if #members < 16 then return false end
  end
end

-- See engine/large-values.ts. A member is the parcel's name (16), then the field of the record that should name it.
local function sweepParcels()
  local members = call('SPOP', LOOSE, 400)
  for _, member in ipairs(members) do
    local name, record = string.sub(member, 1, 16), call('HGET', RECORDS, string.sub(member, 17))
    if not (record and parcelOf(record) == name) then call('HDEL', PARCELS, name) end
  end
  return #members == 400
end

-- A crashed lease stays for as long as its result would have, so that a late finisher is recorded and the next claim
-- knows its attempt, and for at least an hour. A held one stays until a person decides.
local function isAbandoned(stored)
  local lease, at = nil, 1
  while at <= #stored do
    lease, at = decodeLease(stored, at)
    if lease.deadline + 3600000 > now then return false end
    if lease.fence > 0 and (stateOf(lease) == 'held' or lease.deadline + (paramsOf(lease.params).keep or 0) > now) then
      return false
    end
  end
  return true, lease.fence
end

local function sweepLeases()
  local page, found = call('HSCAN', LEASES, string.format('%.0f', sweepCursor), 'COUNT', 50), false
  sweepCursor = tonumber(page[1])
  for i = 1, #page[2], 2 do
    local field = page[2][i]
    local kind = string.match(field, '^o:') and 'once' or string.match(field, '^(lock):')
    if kind then
      local abandoned, fence = isAbandoned(page[2][i + 1])
      if abandoned then
        if kind == 'lock' then call('ZREMRANGEBYLEX', WAITERS, queueRange(field)) end
        write(leases, field, false)
        log(kind .. '.sweep', field, 'expired', fence)
        found = true
      end
    end
  end
  return found and sweepCursor > 0
end

-- Redis 6.0 trims by length only, so count the entries that are too old or past the size.
local function trimAudit(maxAge, maxBytes)
  local budget, size = 400, 1
  while budget > 0 do
    local entries, dropped = call('XRANGE', AUDIT, '-', '+', 'COUNT', size), 0
    for _, entry in ipairs(entries) do
      local _, bytesBefore = unpacked('<dd', entry[2][2])
      if eventBytes - bytesBefore <= maxBytes and now - string.match(entry[1], '%d+') <= maxAge then break end
      dropped, budget = dropped + 1, budget - 1 - (#entry[2][4] + #entry[2][6]) / 1000
    end
    if dropped > 0 then call('XTRIM', AUDIT, 'MAXLEN', call('XLEN', AUDIT) - dropped) end
    if dropped < size then return false end
    size = math.min(size * 2, 32)
  end
  return true
end

-- Params: maxAge and maxBytes of the audit log, where the partition stores none. Outcomes, never logged: clean, more,
-- and behind, for a backlog that writers must not outrun: expired records are one only from a quarter of the index.
operations['sweep'] = function(_, _, params)
  logged = false
  if not storedState then return 'clean' end
  hasRoom()
  sweepAt = now + 1000
  local moreRecords, moreParcels, moreLeases = sweepRecords(), sweepParcels(), sweepLeases()
  local moreAudit = trimAudit(auditAge > 0 and auditAge or params.maxAge, auditBytes > 0 and auditBytes or params.maxBytes)
  if moreAudit or moreParcels or moreRecords and 4 * call('ZCOUNT', EXPIRY, '-inf', now) > call('ZCARD', EXPIRY) then return 'behind' end
  return (moreRecords or moreLeases) and 'more' or 'clean'
end

-- Stores the limits with the partition, so that a client without any does not trim the log to the defaults.
operations['audit.limit'] = function(_, _, params)
  local maxAge, maxBytes = params.maxAge or auditAge, params.maxBytes or auditBytes
  logged = maxAge ~= auditAge or maxBytes ~= auditBytes
  auditAge, auditBytes = maxAge, maxBytes
  return 'set'
end

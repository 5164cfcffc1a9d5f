-- Keeping the audit log within its limits.
-- @needs sweep/urgency
-- @keys audit

-- The bytes logged since this entry began. engine/frame.ts draws its first field.
local function bytesFrom(entry)
  return eventBytes - select(2, unpacked('<dd', entry[2][2]))
end

local function auditSize()
  local first = call('XRANGE', AUDIT, '-', '+', 'COUNT', 1)[1]
  return first and bytesFrom(first) or 0
end

local function auditAgeLimit(state)
  return state.maxAge or 30 * 86400000
end

-- The log is only useful, so it gives way to what was promised: unless a user has set its size, it takes at most a
-- tenth of the server, and a third as much as is still free. The latest events are always kept.
local function auditSizeLimit(state, serverLimit, size, partitions)
  local share = math.min(math.min(2 ^ 26, serverLimit / 10) / partitions, (freeBytes + size) / 4)
  return state.maxBytes or math.max(share, 2 ^ 18 / partitions)
end

-- Redis 6.0 trims by length only, so count the entries that are too old or past the size.
local function trimAudit(maxAge, maxBytes)
  local budget, size = 400, 1
  while budget > 0 do
    local entries, dropped = call('XRANGE', AUDIT, '-', '+', 'COUNT', size), 0
    for _, entry in ipairs(entries) do
      if bytesFrom(entry) <= maxBytes and now - string.match(entry[1], '%d+') <= maxAge then break end
      dropped, budget = dropped + 1, budget - 1 - (#entry[2][4] + #entry[2][6]) / 1000
    end
    if dropped > 0 then call('XTRIM', AUDIT, 'MAXLEN', call('XLEN', AUDIT) - dropped) end
    if dropped < size then return CLEAN end
    size = math.min(size * 2, 32)
  end
  return BEHIND
end

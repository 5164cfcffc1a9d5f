-- A crashed lease stays for as long as its result would have, so that a late finisher is recorded and the next claim
-- knows its attempt, and for at least an hour. A held one stays until a person decides.
-- @needs sweep/urgency engine/log lease/lease lease/waiters

local function isAbandoned(list, rest)
  local anHourAgo = now - 3600000
  for _, lease in ipairs(list) do
    if lease.deadline > anHourAgo or stateOf(lease) == 'held' then return false end
    if lease.deadline + (paramsOf(lease.params).keep or 0) > now then return false end
  end
  return not anyAlive(decodeClients(rest), anHourAgo)
end

local function sweepLeases(cursors)
  local page, found = call('HSCAN', LEASES, cursors.leases or '0', 'COUNT', 50), false
  cursors.leases = page[1]
  for i = 1, #page[2], 2 do
    local field = page[2][i]
    local kind = string.match(field, '^o:') and 'once' or string.match(field, '^(lock):')
    local list, rest = decodeField(kind and page[2][i + 1] or '')
    if kind and isAbandoned(list, rest) then
      if kind == 'lock' then call('ZREMRANGEBYLEX', WAITERS, queueRange(field)) end
      leases.changes[field], found = false, true
      log(kind .. '.sweep', field, 'expired', list[1] and list[#list].fence)
    end
  end
  return found and page[1] ~= '0' and MORE or CLEAN
end

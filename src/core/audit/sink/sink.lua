-- A sink is a lease and its progress (progress.ts), which only the lease's owner may write. Exporting is not logged:
-- every export would make more to export.
-- @needs lease/lease
-- @keys sinks
local saved = openHash(SINKS)

local function leaseOn(key)
  local stored = read(leases, key)
  return stored and decodeLease(stored)
end

-- Params: lease. Outcomes: claimed (detail: the progress), busy (detail: the owner's deadline).
operations['sink.claim'] = function(key, token, params)
  logged = false
  local lease = leaseOn(key)
  if lease and lease.token ~= token and lease.deadline > now then return 'busy', 0, 0, lease.deadline end
  local packed, fence = grant(token, params, 1, '')
  write(leases, key, packed)
  return 'claimed', fence, 0, read(saved, key) or nil
end

-- Payload: the progress. Outcomes: saved, lost.
operations['sink.save'] = function(key, token, _, progress)
  logged = false
  local lease = leaseOn(key)
  if not lease or lease.token ~= token then return 'lost' end
  write(saved, key, progress)
  return 'saved'
end

operations['sink.release'] = function(key, token)
  logged = false
  local lease = leaseOn(key)
  if lease and lease.token == token then write(leases, key, false) end
  return 'left'
end

-- Outcomes: removed, absent, busy.
operations['sink.remove'] = function(key)
  local lease, progress = leaseOn(key), read(saved, key)
  logged = false
  if lease and lease.deadline > now then return 'busy' end
  if not lease and not progress then return 'absent' end
  logged = true
  write(leases, key, false)
  write(saved, key, false)
  return 'removed'
end

-- Detail: for each sink, [field, progress] and while it is held the lease's fence and params.
operations['sink.list'] = function()
  logged = false
  local stored, sinks = call('HGETALL', SINKS), {}
  for i = 1, #stored, 2 do
    local sink, lease = { stored[i], stored[i + 1] }, leaseOn(stored[i])
    if lease and lease.deadline > now then sink[3], sink[4] = lease.fence, lease.params end
    sinks[#sinks + 1] = sink
  end
  return 'seen', 0, 0, sinks
end

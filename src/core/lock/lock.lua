-- Taking a free lock, and giving it back. A lock has a field while it has holders or waiters, so one without is free.
-- @needs engine/hashes engine/room lease/format
-- @rare lock/contested

local openLocks -- by key, those that contested.lua has decoded; their fields are out of date until the batch ends

-- Params: lease, limit. A caller that will wait adds inbox, isSubscribed, and isFirst if it is its client's oldest
-- waiter on the key; its payload is the turn that it was given, which keeps its place even if it was dropped as dead.
-- Outcomes: claimed, recovered, busy, queued (detail: the turn).
operations['lock.claim'] = function(key, token, params, turn)
  local stored = read(leases, key)
  if stored then return rare().claim(key, token, params, turn, stored) end
  if not hasRoom() then return 'full' end
  local lease, fence = grant(token, params, 1, '')
  leases.changes[key] = lease
  return 'claimed', fence
end

-- Params: byHand, failed (the work threw), withdraw (the claim may never have been granted).
-- Outcomes: released, failed, lost.
operations['lock.release'] = function(key, token, params)
  local stored = read(leases, key)
  local owner, fence, endsAt, _
  if stored and string.byte(stored) ~= 0 and not (openLocks and openLocks[key]) then
    owner, _, fence, _, _, _, _, _, endsAt = unpacked(LEASE, stored)
  end
  if owner == token and endsAt > #stored then
    leases.changes[key] = false
  else
    fence = stored and rare().leaveShared(key, token, stored)
    if not fence then return rare().notHolder(key, token, params) end
  end
  if params.byHand then rare().leaveReceipt(key, token, 'released', fence) end
  return params.failed and 'failed' or 'released', fence
end

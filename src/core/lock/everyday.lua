-- Taking a free lock, and giving back one that nobody shares or waits for. A lock has a field while it has holders or
-- waiters, so one without is free.
-- @needs engine/quick-room lease/format
local stored, newLease = storedLeases[current + 2], nil
if repeats > 0 and leaseChanges[keys[current]] ~= nil then stored = leaseChanges[keys[current]] end

if not stored then
  if params.action == 'lock.claim' and (mayStart or rare and rare.hasRoom()) then
    outcome, fence = 'claimed', nextFence()
    newLease = packLease(token, now + params.lease, fence, 1, 0, paramsTexts[paramsAt], '', '')
  end
elseif params.action == 'lock.release' and #stored > BARE_LEASE and not (rare and rare.openLocks[keys[current]]) then
  local owner, _, ownFence, _, _, paramsSize = unpacked(LEASE_HEAD, stored)
  if owner == token and #stored == BARE_LEASE + paramsSize and (rare or not params.byHand) then
    outcome, newLease, fence = params.failed and 'failed' or 'released', false, ownFence
    if params.byHand then rare.leaveReceipt(keys[current], token, 'released', fence) end
  end
end

if outcome and not params.byHand then
  while through < groupEnd and storedLeases[through + 3] == stored do through = through + 1 end
end
-- @insert lease/apply

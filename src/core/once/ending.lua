-- How a run ends, whether its owner or an operator ends it.
-- @needs once/batch engine/given-names lease/lease record/records record/large-values record/names

-- Replaces the lease with a record: the result, or a failure so that the next claim knows its attempt.
local function endRun(key, kind, owner, lease, value)
  local claim = lease.claim or paramsOf(lease.params)
  write(leases, key, false)
  if lease.flags == WATCHED then wake(key) end
  if claim.keep == 0 then return end
  local expiresAt = now + claim.keep
  if kind == DONE_LARGE then
    keepLarge(value, expiresAt)
  elseif #value > INLINE_BYTES then
    kind, value = DONE_LARGE, storeLarge(string.format('%.0f', nextFence()), value, expiresAt)
  end
  local link = shortenLink(claim.link or '', expiresAt)
  write(records, key, encodeRecord(kind, expiresAt, lease.fence, lease.attempt, owner, now, lease.fingerprint, link, value))
end

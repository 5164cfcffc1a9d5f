-- How a run ends, whether its owner or an operator ends it.
-- @needs lease/format record/records
-- @rare once/extras

local INLINE_BYTES = 4096 -- a longer result is a large value

-- Replaces the lease with a record: the result, or a failure so that the next claim knows its attempt.
local function endRun(key, kind, owner, fence, attempt, flags, claim, fingerprint, value)
  leases.changes[key] = false
  if flags == WATCHED then rare().wake(key) end
  if claim.keep == 0 then return end
  local expiresAt = now + claim.keep
  if kind == DONE_LARGE then
    rare().keepLarge(value, expiresAt)
  elseif #value > INLINE_BYTES then
    kind, value = DONE_LARGE, rare().storeLarge(string.format('%.0f', fence), value, expiresAt)
  end
  local link = claim.link and rare().shortenLink(claim.link, expiresAt) or ''
  records.changes[key] = encodeRecord(kind, expiresAt, fence, attempt, owner, now, fingerprint, link, value)
end

-- How a once lease ends, whether its owner or an operator ends it.

local parcels = openHash(PARCELS)

local function forget(key)
  local record = read(records, key)
  if not record then return end
  local parcel = parcelOf(record)
  if parcel then write(parcels, parcel, false) end
  write(records, key, false)
end

-- Replaces the lease with a record: DONE with the value, or FAILED so that the next claim knows its attempt.
local function endLease(key, kind, token, fence, attempt, flags, claimParams, fingerprint, value)
  local claim = paramsOf(claimParams)
  write(leases, key, false)
  if flags == WATCHED then wake(key) end
  if claim.keep == 0 then return end
  if #value > INLINE_BYTES then
    local name = string.format('%.0f', fence)
    write(parcels, name, value)
    kind, value = DONE_LARGE, #value .. ' ' .. name
  end
  remember(key, claim.keep, kind, token, fence, attempt, fingerprint, claim.link or '', value)
end

-- What an operator does with once keys. operator.ts reads the details.

local function valueOf(record, valueAt)
  local parcel = parcelOf(record)
  return parcel and (read(parcels, parcel) or '') or string.sub(record, valueAt)
end

local function statusOf(kind)
  return kind == FAILED and 'failed' or 'done'
end

-- Outcomes, never logged: leased, done, failed, free.
operations['once.inspect'] = function(key)
  logged = false
  local stored = read(leases, key)
  if stored then return 'leased', 0, 0, viewOf((decodeLease(stored))) end
  local record, kind, _, fence, attempt, endedAt, expiresAt, _, link, valueAt = recall(key)
  if not record then return 'free' end
  return statusOf(kind), fence, attempt, { endedAt, expiresAt, link, valueOf(record, valueAt) }
end

-- Params: done (mark it finished instead of freeing it). Payload: the value, if one was given.
-- Outcomes: freed, marked-done, changed, absent.
operations['once.reset'] = withReceipt(function(key, token, params, value)
  local outcome, stored = params.done and 'marked-done' or 'freed', read(leases, key)
  if stored then
    local lease = decodeLease(stored)
    if not isAsSeen(params, lease.fence, stateOf(lease)) then return 'changed', lease.fence end
    endLease(key, params.done and DONE or FAILED, token, lease.fence, lease.attempt, lease.flags, lease.params,
      lease.fingerprint, value or '')
    return outcome, lease.fence, lease.attempt
  end

  local record, kind, owner, fence, attempt, endedAt, expiresAt, fingerprint, link = recall(key)
  if not record then
    logged = false
    return 'absent'
  end
  if not isAsSeen(params, fence, statusOf(kind)) then return 'changed', fence end
  if params.done and kind ~= FAILED and not value then
    logged = false
    return outcome, fence, attempt
  end
  forget(key)
  if params.done then
    -- A run that did finish keeps its token here, so that a repeat of its completion is still confirmed.
    local claimParams = cjson.encode({ keep = expiresAt - endedAt, link = link })
    endLease(key, DONE, kind == FAILED and token or owner, fence, attempt, 0, claimParams, fingerprint, value or '')
  end
  return outcome, fence, attempt
end)

-- One page of the records that match. Payload: the cursor.
operations['once.search'] = function(_, _, params, cursor)
  logged = false
  local page, found = call('HSCAN', RECORDS, cursor, 'MATCH', params.match, 'COUNT', 400), {}
  for i = 1, #page[2], 2 do
    local kind, _, fence, _, expiresAt, endedAt = unpacked(RECORD, page[2][i + 1])
    if expiresAt > now then found[#found + 1] = { page[2][i], statusOf(kind), fence, endedAt } end
  end
  return 'found', 0, 0, { page[1], found }
end

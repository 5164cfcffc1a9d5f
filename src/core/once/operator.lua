-- What an operator does with once keys. operator.ts reads the details.
-- @needs once/ending lease/view lease/reset record/finished record/large-values record/names

local function statusOf(kind)
  return isFinished(kind) and 'done' or 'failed'
end

-- Outcomes, never logged: leased, done, failed, free.
operations['once.inspect'] = function(key)
  logged = false
  local stored, record = read(leases, key), read(records, key)
  if stored then return 'leased', 0, 0, viewOf((decodeLease(stored))) end
  local kind, expiresAt, fence, attempt, _, endedAt, _, link, valueAt = decodeRecord(record)
  if not kind then return 'free' end
  local value = string.sub(record, valueAt)
  if kind == DONE_LARGE then value = read(largeValues, largeName(value)) or '' end
  return statusOf(kind), fence, attempt, { endedAt, expiresAt, expandLink(link), value }
end

-- Params: done (mark it finished instead of freeing it). Payload: the value, if one was given.
-- Outcomes: freed, marked-done, changed, absent.
operations['once.reset'] = withReceipt(function(key, token, params, value)
  local outcome, stored, record = params.done and 'marked-done' or 'freed', read(leases, key), read(records, key)
  if stored then
    local lease = decodeLease(stored)
    if not isAsSeen(params, lease.fence, stateOf(lease)) then return 'changed', lease.fence end
    endRun(key, params.done and DONE or FAILED, ownerOf(token), lease, value or '')
    return outcome, lease.fence, lease.attempt
  end

  local kind, expiresAt, fence, attempt, owner, endedAt, fingerprint, link, valueAt = decodeRecord(record)
  if not kind then
    logged = false
    return 'absent'
  end
  local status = statusOf(kind)
  if not isAsSeen(params, fence, status) then return 'changed', fence end
  if params.done and status == 'done' and not value then
    logged = false
    return outcome, fence, attempt
  end
  if kind == DONE_LARGE then deleteLarge(largeName(string.sub(record, valueAt))) end
  records.changes[key] = false
  if params.done then
    -- A run that did finish stays the owner, so that a repeat of its completion is still confirmed.
    local claim = { keep = expiresAt - endedAt, link = expandLink(link) }
    local run = { claim = claim, fence = fence, attempt = attempt, fingerprint = fingerprint }
    endRun(key, DONE, status == 'done' and owner or ownerOf(token), run, value or '')
  end
  return outcome, fence, attempt
end)

-- Takes the result, link and fingerprint out of a record, which keeps its status and deadline.
-- Payload: the result that duplicates get from now on. Outcomes: erased; never logged: absent, running, crashed, held.
operations['once.erase'] = function(key, _, _, result)
  local stored, record = read(leases, key), read(records, key)
  if stored then
    logged = false
    return stateOf((decodeLease(stored)))
  end
  local kind, expiresAt, fence, attempt, owner, endedAt, _, _, valueAt = decodeRecord(record)
  if not kind then
    logged, records.changes[key] = false, false -- it may have expired, and not yet been swept
    return 'absent'
  end
  if kind == DONE_LARGE then deleteLarge(largeName(string.sub(record, valueAt))) end
  if isFinished(kind) then kind = DONE else result = '' end
  records.changes[key] = encodeRecord(kind, expiresAt, fence, attempt, owner, endedAt, '', '', result)
  logged = not (resent and records.changes[key] == record)
  return 'erased', fence, attempt
end

-- One page of the records that match. Payload: the cursor.
operations['once.search'] = function(_, _, params, cursor)
  logged = false
  local page, found = call('HSCAN', RECORDS, cursor, 'MATCH', params.match, 'COUNT', 400), {}
  for i = 1, #page[2], 2 do
    local kind, _, fence, _, _, endedAt = decodeRecord(page[2][i + 1])
    if kind then found[#found + 1] = { page[2][i], statusOf(kind), fence, endedAt } end
  end
  return 'found', 0, 0, { page[1], found }
end

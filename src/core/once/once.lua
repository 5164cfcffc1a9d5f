-- Keys that are running, have crashed, failed or expired, and runs that fail. everyday.lua has the rest.
-- @everyday once/everyday
-- @needs engine/room once/ending record/finished record/receipts

rare.hasRoom, rare.changedRecords = hasRoom, records.changes

-- The detail of a refusal by hand: { a duplicate's record, the run's link, when it ended }.
function rare.refusalByHand(record, isDuplicate)
  local endedAt, _, link = select(6, decodeRecord(record))
  return { isDuplicate and record or '', expandLink(link), endedAt }
end

-- For an owner's completion that has a waiter, a link or a large result, or keeps nothing.
-- Returns completed, or missing if the result that was sent ahead is not there.
function rare.completeWithExtras(key, token, params, value, stored)
  if params.isLarge and call('HEXISTS', LARGE_VALUES, largeName(value)) == 0 then return 'missing' end
  local lease = decodeLease(stored)
  endRun(key, params.isLarge and DONE_LARGE or DONE, ownerOf(token), lease, value)
  -- A finished record is its own receipt.
  if params.byHand and paramsOf(lease.params).keep == 0 then leaveReceipt(key, token, 'completed', lease.fence) end
  return 'completed'
end

-- A run that crashed, or failed in doubt, may have had its effect. So its fingerprint is `standing`, as a finished
-- run's is, however many retries fail after it. The retry's lease says so with params.doubtful.
local function runAgain(outcome, key, token, params, attempt, fingerprint, standing)
  if not hasRoom() then return 'full' end
  if standing ~= '' then fingerprint, params = standing, paramsOf('{"doubtful":true,' .. string.sub(params.text, 2)) end
  local lease, fence = grant(token, params, attempt, fingerprint)
  write(leases, key, lease)
  write(records, key, false)
  return outcome, fence, attempt
end

local function claimLeased(key, token, params, fingerprint, lease)
  if owns(token, lease.token, lease.flags) then
    logged = false
    write(leases, key, encodeLease(extend(lease, params.lease)))
    return 'claimed', lease.fence, lease.attempt
  end
  local state, claim = stateOf(lease), paramsOf(lease.params)
  local standing = (state ~= 'crashed' or lease.deadline + claim.keep > now) and lease.fingerprint or ''
  if differs(fingerprint, standing) then state = 'mismatch' end
  if state == 'crashed' then return runAgain('recovered', key, token, params, lease.attempt + 1, fingerprint, standing) end

  if state == 'running' and params.wait then
    logged = not params.poll
    if lease.flags ~= WATCHED then
      lease.flags = WATCHED
      write(leases, key, encodeLease(lease))
    end
  end
  return state, lease.fence, lease.attempt, params.byHand and { '', claim.link or '', 0 }
end

-- More params: wait (wake me), poll (a repeat by a waiter). Outcomes: claimed, recovered, running, held, mismatch.
operations['once.claim'] = function(key, token, params, fingerprint)
  fingerprint = fingerprint or ''
  local stored = read(leases, key)
  if stored then return claimLeased(key, token, params, fingerprint, (decodeLease(stored))) end
  records.fetched = storedRecords
  local record = read(records, key)
  if not record then return 'full' end
  local kind, _, fence, attempt, _, _, recorded = decodeRecord(record)
  local standing = kind and kind ~= FAILED and recorded or ''
  if differs(fingerprint, standing) then return 'mismatch', fence, attempt, params.byHand and rare.refusalByHand(record) end
  return runAgain('claimed', key, token, params, (attempt or 0) + 1, fingerprint, standing)
end

-- The caller does not own the key, but may be repeating an ending whose reply was lost.
local function notOwner(key, token, params, outcome)
  local kind, _, fence, _, owner = decodeRecord(read(records, key))
  local recorded = kind and (isFinished(kind) and 'completed' or 'failed')
  local isRepeat = recorded == outcome and owner == ownerOf(token)
  if not isRepeat and params.byHand then isRepeat, fence = hasReceipt(key, token, outcome) end
  logged = not (isRepeat or resent or params.withdraw)
  if isRepeat then return outcome, fence end
  return 'lost'
end

operations['once.complete'] = function(key, token, params)
  return notOwner(key, token, params, 'completed')
end

-- Params: hold (for a person), doubtful (the work may have had its effect), withdraw (the claim may never have been
-- granted). Outcomes: failed, held, lost.
operations['once.release'] = function(key, token, params)
  local stored, outcome = read(leases, key), params.hold and 'held' or 'failed'
  local lease = stored and decodeLease(stored)
  if params.hold and lease and lease.token == token then
    logged = lease.flags ~= SURRENDERED
    if lease.flags == WATCHED then wake(key) end
    if logged then write(leases, key, encodeLease(surrender(lease))) end
  elseif lease and owns(token, lease.token, lease.flags) then
    endRun(key, (params.doubtful or paramsOf(lease.params).doubtful) and DOUBTFUL or FAILED, ownerOf(token), lease, '')
    -- This record gives way to the next claim, so it cannot serve as a receipt.
    if params.byHand then leaveReceipt(key, token, outcome, lease.fence) end
  else
    return notOwner(key, token, params, outcome)
  end
  return outcome, lease.fence, lease.attempt
end

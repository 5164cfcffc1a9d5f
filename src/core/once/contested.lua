-- Keys that are running, have crashed or have failed.
-- @needs once/once engine/given-names lease/lease record/receipts

-- A run that crashed, or failed in doubt, may have had its effect. So its fingerprint stands as a finished run's does,
-- however many retries fail after it. The retry's lease says so with params.doubtful.
function rareCases.retry(outcome, key, token, params, attempts, fingerprint, standing, record)
  if standing ~= '' then fingerprint, params = standing, paramsOf('{"doubtful":true,' .. string.sub(params.text, 2)) end
  return startRun(outcome, key, token, params, attempts + 1, fingerprint, record)
end

function rareCases.claimLeased(key, token, params, fingerprint, stored)
  local lease = decodeLease(stored)
  if owns(token, lease.token, lease.flags) then
    logged, leases.changes[key] = false, encodeLease(extend(lease, params.lease))
    return 'claimed', lease.fence, lease.attempt
  end
  local state, claim = stateOf(lease), paramsOf(lease.params)
  local standing = (state ~= 'crashed' or lease.deadline + claim.keep > now) and lease.fingerprint or ''
  if differs(fingerprint, standing) then state = 'mismatch' end
  if state == 'crashed' then return rareCases.retry('recovered', key, token, params, lease.attempt, fingerprint, standing) end

  if state == 'running' and params.wait then
    logged = not params.poll
    if lease.flags ~= WATCHED then
      lease.flags = WATCHED
      leases.changes[key] = encodeLease(lease)
    end
  end
  return state, lease.fence, lease.attempt, params.byHand and { '', claim.link or '', 0 }
end

-- The caller does not own the key, but may be repeating an ending whose reply was lost.
function rareCases.notOwner(key, token, params, outcome)
  local kind, _, fence, _, owner = decodeRecord(read(records, key))
  local recorded = kind and ((kind == FAILED or kind == DOUBTFUL) and 'failed' or 'completed')
  local isRepeat = recorded == outcome and owner == ownerOf(token)
  if not isRepeat and params.byHand then isRepeat, fence = hasReceipt(key, token, outcome) end
  logged = not (isRepeat or resent or params.withdraw)
  if isRepeat then return outcome, fence end
  return 'lost'
end

-- Params: hold (for a person), doubtful (the work may have had its effect), withdraw (the claim may never have been
-- granted). Outcomes: failed, held, lost.
operations['once.release'] = function(key, token, params)
  local stored, outcome = read(leases, key), params.hold and 'held' or 'failed'
  local lease = stored and decodeLease(stored)
  if params.hold and lease and lease.token == token then
    logged = lease.flags ~= SURRENDERED
    if lease.flags == WATCHED then wake(key) end
    if logged then leases.changes[key] = encodeLease(surrender(lease)) end
  elseif lease and owns(token, lease.token, lease.flags) then
    local claim = paramsOf(lease.params)
    local kind = (params.doubtful or claim.doubtful) and DOUBTFUL or FAILED
    endRun(key, kind, ownerOf(token), lease.fence, lease.attempt, lease.flags, claim, lease.fingerprint, '')
    -- This record gives way to the next claim, so it cannot serve as a receipt.
    if params.byHand then leaveReceipt(key, token, outcome, lease.fence) end
  else
    return rareCases.notOwner(key, token, params, outcome)
  end
  return outcome, lease.fence, lease.attempt
end

-- A key has a lease or a record, never both.

-- A run that crashed, or failed in doubt, may have had its effect. So its fingerprint stands as a finished run's does,
-- however many retries fail after it. A FAILED record says so with this value, and a retry's lease with params.doubtful.
local DOUBTFUL = '?'

local function differs(fingerprint, stored)
  return fingerprint ~= stored and fingerprint ~= '' and stored ~= ''
end

-- Params: lease, keep, hold; wait (wake me), poll (a repeat by a waiter), byHand. Payload: the fingerprint.
-- Outcomes: claimed, recovered, duplicate, running, held, mismatch.
-- Detail: a duplicate's record (see replay.ts); by hand { record, link, when it ended } for every refusal.
operations['once.claim'] = function(key, token, params, fingerprint)
  fingerprint = fingerprint or ''
  local outcome, attempt = 'claimed', 1
  local standing = '' -- the fingerprint that an earlier run binds the key to
  local stored = read(leases, key)

  if stored then
    local lease = decodeLease(stored)
    if owns(token, lease.token, lease.flags) then
      logged, lease.deadline = false, math.max(lease.deadline, now + params.lease)
      write(leases, key, encodeLease(lease))
      return 'claimed', lease.fence, lease.attempt
    end
    local state = stateOf(lease)
    if state ~= 'crashed' or lease.deadline + paramsOf(lease.params).keep > now then standing = lease.fingerprint end
    if differs(fingerprint, standing) then state = 'mismatch' end
    if state ~= 'crashed' then
      if state == 'running' and params.wait then
        logged = not params.poll
        if lease.flags ~= WATCHED then
          lease.flags = WATCHED
          write(leases, key, encodeLease(lease))
        end
      end
      return state, lease.fence, lease.attempt, params.byHand and { '', paramsOf(lease.params).link or '', 0 }
    end
    outcome, attempt = 'recovered', lease.attempt + 1
    if not hasRoom() then return 'full' end
  else
    local record, kind, _, fence, attempts, endedAt, _, recorded, link, valueAt = recall(key)
    if record and (kind ~= FAILED or string.sub(record, valueAt) == DOUBTFUL) then standing = recorded end
    if differs(fingerprint, standing) then
      return 'mismatch', fence, attempts, params.byHand and { '', link, 0 }
    elseif record and kind ~= FAILED then
      return 'duplicate', fence, attempts, params.byHand and { record, link, endedAt } or record
    end
    if record then attempt = attempts + 1 end
    if not hasRoom() then return 'full' end
    forget(key)
  end

  if standing ~= '' then fingerprint, params = standing, paramsOf('{"doubtful":true,' .. string.sub(params.text, 2)) end
  local lease, fence = grant(token, params, attempt, fingerprint)
  write(leases, key, lease)
  return outcome, fence, attempt
end

local function finish(key, token, params, outcome, kind, value)
  local stored = read(leases, key)
  if stored then
    local owner, _, fence, attempt, flags, claimParams, fingerprint = unpacked(LEASE, stored)
    if owns(token, owner, flags) then
      if outcome == 'held' then
        local lease = decodeLease(stored)
        lease.deadline, lease.flags = now, SURRENDERED
        write(leases, key, encodeLease(lease))
        if flags == WATCHED then wake(key) end
      elseif kind == DONE_LARGE and call('HEXISTS', PARCELS, string.match(value, ' (.*)')) == 0 then
        logged = false
        return 'missing'
      else
        if kind == FAILED and (params.doubtful or paramsOf(claimParams).doubtful) then value = DOUBTFUL end
        endLease(key, kind, token, fence, attempt, flags, claimParams, fingerprint, value)
        -- A finished record is its own receipt. A failed one gives way to the next claim.
        if params.byHand and (kind == FAILED or paramsOf(claimParams).keep == 0) then
          leaveReceipt(key, token, outcome, fence)
        end
      end
      return outcome, fence, attempt
    elseif owner == token and outcome == 'held' then
      logged = false
      return outcome, fence, attempt
    end
  end

  -- Not the owner. It may be the repeat of an operation whose reply was lost.
  local record, recordKind, recordToken, fence = recall(key)
  local repeated = record and recordToken == token and (recordKind == FAILED) == (kind == FAILED) and outcome ~= 'held'
  if not repeated and params.byHand then repeated, fence = hasReceipt(key, token, outcome) end
  logged = not (repeated or resent or params.withdraw)
  if repeated then return outcome, fence end
  return 'lost'
end

-- Payload: the value, or with params.isLarge its size and name. Outcomes: completed, lost, missing (the parcel).
operations['once.complete'] = function(key, token, params, value)
  return finish(key, token, params, 'completed', params.isLarge and DONE_LARGE or DONE, value or '')
end

-- Params: hold (for a person), doubtful (the work may have had its effect), withdraw (the claim may never have been
-- granted). Outcomes: failed, held, lost.
operations['once.release'] = function(key, token, params)
  return finish(key, token, params, params.hold and 'held' or 'failed', FAILED, '')
end

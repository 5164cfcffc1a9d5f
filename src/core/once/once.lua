-- A key has a lease or a record, never both.

-- A run that crashed, or failed in doubt, may have had its effect. So its fingerprint stands as a finished run's does,
-- however many retries fail after it. A FAILED record says so with this value, and a retry's lease with terms.doubtful.
local DOUBTFUL = '?'

local function differs(fingerprint, stored)
  return fingerprint ~= stored and fingerprint ~= '' and stored ~= ''
end

-- Terms: lease, keep, hold; wait (wake me), poll (a repeat by a waiter), byHand. Payload: the fingerprint.
-- Outcomes: claimed, recovered, duplicate, running, held, mismatch.
-- Detail: a duplicate's record (see replay.ts); by hand { record, link, when it ended } for every refusal.
steps['once.claim'] = function(key, token, terms, fingerprint)
  fingerprint = fingerprint or ''
  local outcome, attempt = 'claimed', 1
  local standing = '' -- the fingerprint that an earlier run binds the key to
  local stored = read(leases, key)

  if stored then
    local lease = decodeLease(stored)
    if owns(token, lease.token, lease.flags) then
      logged, lease.deadline = false, math.max(lease.deadline, now + terms.lease)
      write(leases, key, encodeLease(lease))
      return 'claimed', lease.fence, lease.attempt
    end
    local state = stateOf(lease)
    if state ~= 'crashed' or lease.deadline + termsOf(lease.terms).keep > now then standing = lease.fingerprint end
    if differs(fingerprint, standing) then state = 'mismatch' end
    if state ~= 'crashed' then
      if state == 'running' and terms.wait then
        logged = not terms.poll
        if lease.flags ~= WATCHED then
          lease.flags = WATCHED
          write(leases, key, encodeLease(lease))
        end
      end
      return state, lease.fence, lease.attempt, terms.byHand and { '', termsOf(lease.terms).link or '', 0 }
    end
    outcome, attempt = 'recovered', lease.attempt + 1
    if not hasRoom() then return 'full' end
  else
    local record, kind, _, fence, attempts, endedAt, _, recorded, link, valueAt = recall(key)
    if record and (kind ~= FAILED or string.sub(record, valueAt) == DOUBTFUL) then standing = recorded end
    if differs(fingerprint, standing) then
      return 'mismatch', fence, attempts, terms.byHand and { '', link, 0 }
    elseif record and kind ~= FAILED then
      return 'duplicate', fence, attempts, terms.byHand and { record, link, endedAt } or record
    end
    if record then attempt = attempts + 1 end
    if not hasRoom() then return 'full' end
    forget(key)
  end

  if standing ~= '' then fingerprint, terms = standing, termsOf('{"doubtful":true,' .. string.sub(terms.text, 2)) end
  local lease, fence = grant(token, terms, attempt, fingerprint)
  write(leases, key, lease)
  return outcome, fence, attempt
end

local function finish(key, token, terms, outcome, kind, value)
  local stored = read(leases, key)
  if stored then
    local owner, _, fence, attempt, flags, claimTerms, fingerprint = unpacked(LEASE, stored)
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
        if kind == FAILED and (terms.doubtful or termsOf(claimTerms).doubtful) then value = DOUBTFUL end
        endLease(key, kind, token, fence, attempt, flags, claimTerms, fingerprint, value)
        -- A finished record is its own receipt. A failed one gives way to the next claim.
        if terms.byHand and (kind == FAILED or termsOf(claimTerms).keep == 0) then
          leaveReceipt(key, token, outcome, fence)
        end
      end
      return outcome, fence, attempt
    elseif owner == token and outcome == 'held' then
      logged = false
      return outcome, fence, attempt
    end
  end

  -- Not the owner. It may be the repeat of a step whose reply was lost.
  local record, recordKind, recordToken, fence = recall(key)
  local repeated = record and recordToken == token and (recordKind == FAILED) == (kind == FAILED) and outcome ~= 'held'
  if not repeated and terms.byHand then repeated, fence = hasReceipt(key, token, outcome) end
  logged = not (repeated or resent or terms.withdraw)
  if repeated then return outcome, fence end
  return 'lost'
end

-- Payload: the value, or with terms.parcel its size and name. Outcomes: completed, lost, missing (the parcel).
steps['once.complete'] = function(key, token, terms, value)
  return finish(key, token, terms, 'completed', terms.parcel and DONE_LARGE or DONE, value or '')
end

-- Terms: hold (for a person), doubtful (the work may have had its effect), withdraw (the claim may never have been
-- granted). Outcomes: failed, held, lost.
steps['once.release'] = function(key, token, terms)
  return finish(key, token, terms, terms.hold and 'held' or 'failed', FAILED, '')
end

-- Claiming a key and completing its run. A key has a lease or a record, never both.
-- @needs engine/room once/ending
-- @rare once/contested

local function differs(fingerprint, stored)
  return fingerprint ~= stored and fingerprint ~= '' and stored ~= ''
end

local function startRun(outcome, key, token, params, attempt, fingerprint, record)
  if not hasRoom() then return 'full' end
  local lease, fence = grant(token, params, attempt, fingerprint)
  leases.changes[key] = lease
  if record then records.changes[key] = false end
  return outcome, fence, attempt
end

-- Params: lease, keep, hold; wait (wake me), poll (a repeat by a waiter), byHand. Payload: the fingerprint.
-- Outcomes: claimed, recovered, duplicate, running, held, mismatch.
-- Detail: a duplicate's record (see replay.ts); by hand { record, link, when it ended } for every refusal.
operations['once.claim'] = function(key, token, params, fingerprint)
  fingerprint = fingerprint or ''
  local lease = read(leases, key)
  if lease then return rare().claimLeased(key, token, params, fingerprint, lease) end
  local record = read(records, key)
  if not record then return startRun('claimed', key, token, params, 1, fingerprint) end

  local kind, _, fence, attempt, _, endedAt, recorded, link = decodeRecord(record)
  if not kind then return startRun('claimed', key, token, params, 1, fingerprint, record) end
  if params.byHand and link ~= '' then link = rare().expandLink(link) end
  if kind ~= FAILED and fingerprint ~= '' and differs(fingerprint, recorded) then
    return 'mismatch', fence, attempt, params.byHand and { '', link, 0 }
  elseif kind == FAILED or kind == DOUBTFUL then
    return rare().retry('claimed', key, token, params, attempt, fingerprint, kind == DOUBTFUL and recorded or '', record)
  end
  return 'duplicate', fence, attempt, params.byHand and { record, link, endedAt } or record
end

-- Payload: the value, or with params.isLarge a reference to one that was sent ahead.
-- Outcomes: completed, lost, missing (that value).
operations['once.complete'] = function(key, token, params, value)
  local stored = read(leases, key)
  if not stored then return rare().notOwner(key, token, params, 'completed') end
  local owner, _, fence, attempt, flags, claimText, fingerprint = unpacked(LEASE, stored)
  if not owns(token, owner, flags) then return rare().notOwner(key, token, params, 'completed') end
  if params.isLarge and not rare().hasArrived(value) then
    logged = false
    return 'missing'
  end
  -- An owner that stayed in one process repeats the keep and link of its claim, which saves decoding that.
  local claim = params.byHand and paramsOf(claimText) or params
  endRun(key, params.isLarge and DONE_LARGE or DONE, ownerOf(token), fence, attempt, flags, claim, fingerprint, value or '')
  -- A finished record is its own receipt.
  if params.byHand and claim.keep == 0 then rare().leaveReceipt(key, token, 'completed', fence) end
  return 'completed', fence, attempt
end

-- Claiming a new key, answering a duplicate, and completing a run. A key has a lease or a record, never both.
--
-- once.claim     Params: lease, keep, hold, byHand. Payload: the fingerprint. Detail: a duplicate's record (see replay.ts).
-- once.complete  Payload: the result, or with params.isLarge a reference to one that was sent ahead.
-- @needs engine/quick-room lease/format record/format once/batch
local key, stored, newLease = keys[current], storedLeases[current + 2], nil
if repeats > 0 and leaseChanges[key] ~= nil then stored = leaseChanges[key] end

if params.action == 'once.claim' and not stored then
  storedRecords = storedRecords or call('HMGET', RECORDS, unpack(keys))
  local record = storedRecords[current]
  if rare and rare.changedRecords[key] ~= nil then record = rare.changedRecords[key] end

  if not record then
    if mayStart or rare and rare.hasRoom() then
      outcome, fence, count = 'claimed', nextFence(), 1
      newLease = packLease(token, now + params.lease, fence, 1, 0, paramsTexts[paramsAt], payload or '', '')
      while through < groupEnd and not (payload or storedLeases[through + 3] or storedRecords[through + 1]) do
        through = through + 1
      end
    end
  else
    local kind, recordFence, attempt = peekRecord(record)
    if (kind == DONE or kind == DONE_LARGE) and not (payload and differs(payload, (select(7, decodeRecord(record))))) then
      detail = not params.byHand and record or rare and rare.refusalByHand(record, true)
      if detail then outcome, fence, count = 'duplicate', recordFence, attempt end
    end
  end

elseif params.action == 'once.complete' and stored then
  local owner, _, ownFence, attempt, flags, paramsSize = unpacked(LEASE_HEAD, stored)
  if owner == token and flags ~= SURRENDERED then
    -- An owner that stayed in one process repeats the keep and link of its claim, which saves reading that.
    local claim, fingerprint = params, ''
    if params.byHand or #stored > BARE_LEASE + paramsSize then
      local text
      text, fingerprint = select(6, unpacked(LEASE, stored))
      if text ~= lastClaimText then lastClaim, lastClaimText = cjson.decode(text), text end
      claim = lastClaim
    end
    if flags == 0 and repeats == 0 and claim.keep > 0 and not (claim.link or params.isLarge or #payload > INLINE_BYTES) then
      outcome, newLease = 'completed', false
      while through < groupEnd and storedLeases[through + 3] == stored and #ARGV[payloadAt + through + 1] <= INLINE_BYTES do
        through = through + 1
      end
      recordSets = recordSets or { RECORDS, nil, nil }
      local head = encodeRecord(DONE, now + claim.keep, ownFence, attempt, ownerOf(token), now, fingerprint, '', '')
      local size = #recordSets
      for i = current, through do
        recordSets[size + 1] = keys[i]
        recordSets[size + 2] = head .. ARGV[payloadAt + i]
        size = size + 2
      end
    elseif rare then
      outcome = rare.completeWithExtras(key, token, params, payload, stored)
      logged = outcome ~= 'missing'
    end
    fence, count = ownFence, attempt
  end
end
-- @insert lease/apply

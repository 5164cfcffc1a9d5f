-- The everyday batch: claims of keys never seen, replays, and completions by their owners. See Fragment in program.ts.
repeat
  if isLate then break end
  local own, replays, deletes, records = { 0, 0 }, nil, nil, nil
  local claimed, replayed, completed, storedRecords = 0, 0, 0, nil
  local fence = lastFence < micros and micros - 1 or lastFence
  local tail, tailOf, claim, claimText, keep

  for i = 1, count do
    local key, stored, paramsAt, payloadAt = keys[i], storedLeases[i + 1], heads[3 * i - 2], heads[3 * i - 1]
    local params, payload = paramsList[paramsAt], payloadAt > 0 and ARGV[4 + payloadAt] or ''
    local action = params.action

    if action == 'once.claim' and not stored then
      storedRecords = storedRecords or call('HMGET', RECORDS, unpack(keys))
      local record = storedRecords[i]
      if record then
        local kind, _, recordFence, attempt, expiresAt = unpacked(RECORD_HEAD, record)
        if kind == FAILED or expiresAt <= now or params.byHand then break end
        if payload ~= '' and payload ~= select(8, unpacked(RECORD, record)) then break end
        replayed, replays = replayed + 1, replays or { nil }
        replays[replayed] = record
        own[2 * i - 1] = paramsAt + FLAGS * (2 + HAS_DETAIL) + TALLY * attempt
        own[2 * i] = recordFence
      elseif distinct then
        fence, claimed = fence + 1, claimed + 1
        local lease
        if payload == '' and tailOf == paramsAt then
          lease = heads[3 * i] .. pack('<dd', now + params.lease, fence) .. tail
        else
          local text = paramsTexts[paramsAt]
          lease = pack(LEASE, heads[3 * i], now + params.lease, fence, 1, 0, #text, text, #payload, payload, 0, '')
          if payload == '' and i < count then tail, tailOf = string.sub(lease, LEASE_TAIL), paramsAt end
        end
        leaseWrites[2 * claimed - 1] = key
        leaseWrites[2 * claimed] = lease
        own[2 * i - 1] = paramsAt + FLAGS * 1 + TALLY
        own[2 * i] = fence
      else
        break
      end

    elseif action == 'once.complete' and stored and distinct and not params.isLarge and #payload <= INLINE_BYTES then
      local token, _, leaseFence, attempt, flags, paramsSize = unpacked(LEASE_HEAD, stored)
      if token ~= heads[3 * i] or flags ~= 0 then break end
      -- An owner that stayed in one process repeats the keep and link of its claim, which saves reading them.
      local ending, fingerprint = params, ''
      if params.byHand or #stored > BARE_LEASE + paramsSize then
        local text
        text, fingerprint = select(6, unpacked(LEASE, stored))
        if text ~= claimText then claim, claimText = cjson.decode(text), text end
        ending = claim
      end
      if ending.keep == 0 or ending.keep ~= (keep or ending.keep) then break end
      local link = ending.link or ''
      keep, completed, deletes, records = ending.keep, completed + 1, deletes or { nil }, records or { nil, nil }
      deletes[completed] = key
      records[2 * completed - 1] = key
      records[2 * completed] = pack(RECORD, DONE, BARE_RECORD + #fingerprint + #link, leaseFence, attempt, now + keep, now,
        token, #fingerprint, fingerprint, #link, link) .. payload
      own[2 * i - 1] = paramsAt + FLAGS * 3 + TALLY * attempt
      own[2 * i] = leaseFence

    else
      break
    end
  end

  if claimed + replayed + completed < count then break end
  -- See hasRoom. A batch of claims alone needs no probe: a full server refuses its first write, and so all of it.
  if claimed > 0 and claimed < count and redis.pcall('HSETNX', LEASES, STATE, firstState) ~= 0 then break end
  if claimed > 0 then lastFence, hasWritten = fence, true end
  if completed > 0 then
    call('HDEL', LEASES, unpack(deletes))
    call('HSET', RECORDS, unpack(records))
    call('ZADD', EXPIRY, now + keep, completed == count and ARGV[2] or cjson.encode(deletes))
    hasWritten = true
  end
  local head = #reply
  for i = 1, replayed do reply[head + i] = replays[i] end
  results, outcomes = own, 'claimed duplicate completed'
  events, ran, stopped = events + count, ran + completed, stopped + replayed
until true

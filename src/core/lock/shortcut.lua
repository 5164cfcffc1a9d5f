-- The everyday batch: claims of free locks, and releases of locks that nobody waits for. See Fragment in program.ts.
repeat
  if isLate or not distinct then break end
  local own, deletes, claimed, released = { 0, 0 }, { nil }, 0, 0
  local fence = lastFence < micros and micros - 1 or lastFence
  local tail, tailOf

  for i = 1, count do
    local stored, paramsAt = storedLeases[i + 1], heads[3 * i - 2]
    local params = paramsList[paramsAt]

    if not stored and params.action == 'lock.claim' then
      fence, claimed = fence + 1, claimed + 1
      local lease
      if tailOf == paramsAt then
        lease = heads[3 * i] .. pack('<dd', now + params.lease, fence) .. tail
      else
        local text = paramsTexts[paramsAt]
        lease = pack(LEASE, heads[3 * i], now + params.lease, fence, 1, 0, #text, text, 0, '', 0, '')
        if i < count then tail, tailOf = string.sub(lease, LEASE_TAIL), paramsAt end
      end
      leaseWrites[2 * claimed - 1] = keys[i]
      leaseWrites[2 * claimed] = lease
      own[2 * i - 1] = paramsAt + FLAGS * 1
      own[2 * i] = fence

    elseif stored and params.action == 'lock.release' and not (params.byHand or params.failed) then
      local token, _, leaseFence, _, _, paramsSize = unpacked(LEASE_HEAD, stored)
      if token ~= heads[3 * i] or #stored ~= BARE_LEASE + paramsSize then break end
      released = released + 1
      deletes[released] = keys[i]
      own[2 * i - 1] = paramsAt + FLAGS * 2
      own[2 * i] = leaseFence

    else
      break
    end
  end

  if claimed + released < count then break end
  -- See hasRoom. A batch of claims alone needs no probe: a full server refuses its first write, and so all of it.
  if claimed > 0 and released > 0 and redis.pcall('HSETNX', LEASES, STATE, firstState) ~= 0 then break end
  if claimed > 0 then lastFence = fence end
  if released > 0 then call('HDEL', LEASES, unpack(deletes)) end
  results, outcomes, hasWritten = own, 'claimed released', true
  events, ran = events + count, ran + released
until true

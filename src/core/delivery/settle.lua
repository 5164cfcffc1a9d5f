-- The ways in which an owner ends its leases. The token is that of the take. Params: byHand.
-- @needs delivery/retry record/receipts

-- The answer to a caller that owns nothing. By hand, it may be repeating an operation from another process.
local function refuse(field, token, params, ...)
  for _, outcome in ipairs(params.byHand and { ... } or {}) do
    if hasReceipt(field, token, outcome) then
      logged = false
      return outcome
    end
  end
  return 'lost'
end

-- The hot path: a consumer finishes all the list values of a take together. If the take has lost none of its leases,
-- they are all still its own and need no reading. Returns the fence if that was so.
local function completeWhole(q, token, fields)
  local take = fetch(q, 't' .. token)
  if not take or take.ids ~= '' or take.left ~= take.listed or take.left ~= #fields then return end
  local changes = leases.changes
  for i = 1, #fields do changes[fields[i]] = false end
  shrinkTake(q, token, #fields)
  return take.fence
end

-- Payload: the leases' fields, as a JSON array. Outcomes: completed, lost. Detail: the lost fields, if only some were.
operations['delivery.complete'] = function(_, token, params, payload)
  local q, fields, lost = openQueue(params), cjson.decode(payload), {}
  local wholeFence = q.list and #fields > 1 and completeWhole(q, token, fields)
  if wholeFence then return 'completed', wholeFence, #fields end

  local held, changes = readMany(leases, fields), leases.changes
  local decoded, owner, fence, attempt, flags, _
  for i = 1, #fields do
    local stored = held[i]
    if stored and stored ~= decoded then
      decoded, owner, _, fence, attempt, flags = stored, unpacked(LEASE, stored)
    end
    if stored and owner == token then
      changes[fields[i]] = false
      if flags == HAS_JOB then
        local id = string.sub(fields[i], #q.leasePrefix + 1)
        local job = fetch(q, 'j' .. id)
        leaveLine(q, job)
        erase(q, id, job)
      end
    else
      lost[#lost + 1] = fields[i]
    end
  end
  if #lost == #fields then return refuse(fields[1], token, params, 'completed') end
  shrinkTake(q, token, #fields - #lost)
  if params.byHand then leaveReceipt(fields[1], token, 'completed', fence) end
  return 'completed', fence, params.countsValues and #fields - #lost or attempt, #lost > 0 and lost or nil
end

local function ownLease(q, id, token)
  local stored = read(leases, q.leasePrefix .. id)
  local lease = stored and decodeLease(stored)
  return lease and lease.token == token and lease
end

-- Payload: the JSON array [id, error, milliseconds to wait or false, whether to give up]. Outcomes: failed, dead, lost.
operations['delivery.release'] = function(_, token, params, payload)
  local q, id, reason, wait, isHopeless = openQueue(params), unpack(cjson.decode(payload))
  local lease = ownLease(q, id, token)
  if not lease then return refuse(q.leasePrefix .. id, token, params, 'failed', 'dead') end
  local _, isDead = fail(q, id, lease, reason, wait and math.max(wait, paramsOf(lease.params).backoff), isHopeless)
  local outcome = isDead and 'dead' or 'failed'
  if params.byHand then leaveReceipt(q.leasePrefix .. id, token, outcome, lease.fence) end
  logged = isDead or lease.attempt == 1 or mayLogRetry(q, outcome)
  return outcome, lease.fence, lease.attempt
end

-- The job has to wait for something else, which is no failure, so no attempt is counted. The longer it has waited, the
-- less often it is tried, and after `retryFor` or a day it is given up. Payload: the JSON array [id, why].
-- Outcomes: deferred, dead, lost.
operations['delivery.defer'] = function(_, token, params, payload)
  local q, id, reason = openQueue(params), unpack(cjson.decode(payload))
  local lease = ownLease(q, id, token)
  if not lease then return 'lost' end
  local policy, job = paramsOf(lease.params), takeBack(q, id, lease, lease.attempt - 1)
  local isFirst = not job.deferredSince
  job.deferredSince = job.deferredSince or now
  local waited = now - job.deferredSince
  if waited >= (policy.retryFor or 86400000) then
    bury(q, id, job, reason)
    return 'dead', lease.fence, lease.attempt
  end
  job.error, job.readyAt = reason, now + math.max(math.min(math.floor(waited / 4), policy.maxBackoff), policy.backoff, 50)
  putBack(q, id, job)
  logged = isFirst or mayLogRetry(q)
  return 'deferred', lease.fence, lease.attempt
end

-- Gives back jobs that were never started, so no attempt is counted. A list's values go to the end that they came from,
-- newest first, which restores their order. Params: side. Payload: the id of the first such job of the take, if not all.
operations['delivery.return'] = function(_, token, params, firstId)
  local q = openQueue(params)
  local held, from, returned = leasesOf(q, token), 1, 0
  while firstId and held[from] and held[from].id ~= firstId do from = from + 1 end
  allowWrites()
  if q.list then
    for _, value in ipairs(call('LRANGE', q.arrived, 0, -1)) do
      call('RPUSH', q.list, value)
      returned = returned + 1
    end
    call('DEL', q.arrived)
  end
  for i = #held, from, -1 do
    local id = held[i].id
    local job = jobOf(q, id, held[i])
    if job.value then
      call(params.side == 'left' and 'LPUSH' or 'RPUSH', q.list, job.value)
    else
      putBack(q, id, job)
    end
    endLease(q, id, held[i])
    returned = returned + 1
  end
  logged = returned > 0
  return 'returned', 0, returned
end

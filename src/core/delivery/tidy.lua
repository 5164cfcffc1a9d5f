-- What nobody else would come back for.
-- @needs delivery/retry

-- An inline batch has only its key's callers to deliver it. If none comes, a person should see it.
local function buryAbandoned(q, before)
  for _, id in ipairs(call('ZRANGEBYSCORE', dueKey(q), '-inf', before, 'LIMIT', 0, 100)) do
    local job = fetch(q, 'j' .. id)
    if job.watched and math.max(job.watched, job.failedAt or 0) <= before then
      countIdle(q, job, -1)
      bury(q, id, job, job.error or 'Its callers were gone, and no other came.')
      call('ZREM', dueKey(q), id)
      log('gather.recover', 'gather:' .. job.label, 'dead', 0, job.attempts)
    end
  end
  q.dueAt = firstScore(dueKey(q))
end

local function isEmpty(q)
  return q.waiting + q.inFlight + q.retrying == 0 and call('EXISTS', q.dead) == 0
    and not (q.list and call('EXISTS', q.list, q.arrived) > 0)
end

-- Params: abandonAfter, forgetAfter. Outcomes: kept, forgotten.
operations['delivery.tidy'] = function(_, _, params)
  local q = openQueue(params)
  logged = false
  if q.kind == 'gather' and q.takenAt <= now - params.abandonAfter then
    recover(q)
    if q.dueAt <= now - params.abandonAfter then buryAbandoned(q, now - params.abandonAfter) end
  end
  if math.max(q.addedAt, q.takenAt) > now - params.forgetAfter or not isEmpty(q) then return 'kept' end
  allowWrites()
  call('SREM', QUEUES, q.id)
  write(q.jobs, '', false)
  q.isForgotten = true
  return 'forgotten'
end

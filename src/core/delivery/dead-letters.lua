-- What an operator can do with a dead letter, and how a plain pop makes one.
-- @needs delivery/jobs

-- Params: error. Payload: a value that has left its list. Outcome: dead.
operations['delivery.bury'] = function(_, token, params, value)
  local q, id = openQueue(params), '0-' .. token
  logged = not fetch(q, 'j' .. id)
  if logged then
    register(q, 'takenAt')
    storeValue(q, id, value)
    bury(q, id, { parts = id, count = 1, bytes = #value, attempts = 1 }, params.error)
  end
  return 'dead'
end

local function withDeadLetter(params, id, outcome, act)
  local q = openQueue(params)
  if not call('ZSCORE', q.dead, id) then
    logged = false
    return 'absent'
  end
  allowWrites()
  act(q, fetch(q, 'j' .. id))
  call('ZREM', q.dead, id)
  return outcome
end

-- The job starts afresh, at the back. Payload: its id. Outcomes: requeued, absent.
operations['delivery.requeue'] = function(_, _, params, id)
  return withDeadLetter(params, id, 'requeued', function(q, job)
    if q.list then
      call('LPUSH', q.list, read(q.jobs, id))
      erase(q, id, job)
    else
      job.error, job.failedAt, job.failingSince, job.deferredSince, job.crashes = nil, nil, nil, nil, nil
      enqueue(q, id, job, q)
    end
  end)
end

-- Payload: the job's id. Outcomes: discarded, absent.
operations['delivery.discard'] = function(_, _, params, id)
  return withDeadLetter(params, id, 'discarded', function(q, job) erase(q, id, job) end)
end

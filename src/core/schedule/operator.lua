-- What is done to a schedule from outside the processes that run it. view.ts reads the details.
-- @needs schedule/state engine/room lease/view lease/reset

local function viewSchedule(key, s)
  local lease, lastRun = loadLease(key), s.lastRun ~= '' and { unpacked(LAST_RUN, s.lastRun) }
  return {
    key, s.timing, s.paused and 1 or 0, s.nextTick, s.queued, s.skipped, s.seenAt, s.runTick,
    lease and viewOf(lease) or {}, lastRun or {},
  }
end

-- An operation that answers "absent" for an unknown name, and is logged only if it says so.
local function onSchedule(operation)
  return function(key, token, params)
    logged = false
    local schedule = loadSchedule(key)
    if not schedule then return 'absent' end
    return operation(key, schedule, token, params)
  end
end

operations['schedule.inspect'] = onSchedule(function(key, schedule)
  return 'found', 0, 0, viewSchedule(key, schedule)
end)

-- One page of the schedules hash. Payload: the cursor.
operations['schedule.list'] = function(_, _, _, cursor)
  logged = false
  local page, views = call('HSCAN', SCHEDULES, cursor, 'COUNT', 200), {}
  for i = 1, #page[2], 2 do
    local key = page[2][i]
    if schedules.changes[key] ~= false then
      views[#views + 1] = viewSchedule(key, decodeSchedule(schedules.changes[key] or page[2][i + 1]))
    end
  end
  return 'found', 0, 0, { page[1], views }
end

operations['schedule.pause'] = onSchedule(function(key, schedule)
  logged, schedule.paused = not schedule.paused, true
  if not schedule.byHand then schedule.queued = 0 end
  saveSchedule(key, schedule)
  return 'paused'
end)

operations['schedule.resume'] = onSchedule(function(key, schedule)
  logged, schedule.paused = schedule.paused, false
  saveSchedule(key, schedule)
  return 'resumed'
end)

-- Outcomes: requested, queued.
operations['schedule.run-now'] = onSchedule(function(key, schedule, token)
  if schedule.request ~= token then
    if not hasRoom() then return 'full' end
    logged, schedule.queued, schedule.byHand, schedule.request = true, now, true, token
    saveSchedule(key, schedule)
    wake(key)
  end
  local lease = loadLease(key)
  return schedule.queued > 0 and lease and stateOf(lease) ~= 'crashed' and 'queued' or 'requested'
end)

-- Params: seenAt (as the person saw it). Outcomes: removed; running, held or changed, which leave it in place.
operations['schedule.remove'] = onSchedule(function(key, schedule, _, params)
  local lease = loadLease(key)
  if lease and stateOf(lease) ~= 'crashed' then return stateOf(lease) end
  if params.seenAt and params.seenAt ~= schedule.seenAt then return 'changed' end
  logged = true
  write(schedules, key, false)
  write(leases, key, false)
  return 'removed'
end)

-- Outcomes: freed, changed, absent.
operations['schedule.reset'] = withReceipt(function(key, _, params)
  local lease = loadLease(key)
  if not lease then
    logged = false
    return 'absent'
  end
  if not isAsSeen(params, lease.fence, stateOf(lease)) then return 'changed', lease.fence end
  endRun(key, lease, 'reset')
  return 'freed', lease.fence, lease.attempt
end)

-- finishRun for a run that was handed over, whose end may be repeated from another process.
operations['schedule.end'] = function(key, token, params)
  local outcome, fence, attempt = finishRun(key, token, params)
  if outcome ~= 'lost' then
    leaveReceipt(key, token, outcome, fence)
    return outcome, fence, attempt
  end
  logged = not hasReceipt(key, token, params.outcome)
  return logged and 'lost' or params.outcome
end

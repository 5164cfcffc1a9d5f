-- The operations of the processes that run a schedule. They work out its ticks; this decides which of them count.
-- @needs schedule/state engine/room engine/log
local SEEN_EVERY = 20000 -- an idle schedule is written no more often
local UNSEEN_AFTER = 45000
local OVERDUE_AFTER = 1000

-- Its cursor starts now: if the schedule was removed or lost, an earlier tick may have run already.
local function newSchedule(timing)
  return {
    cursor = now, nextTick = 0, seenAt = now, queued = 0, runTick = 0, skipped = 0, skipFence = 0, failures = 0,
    request = '', timing = timing, newest = timing, lastRun = '',
  }
end

-- Params: timing. Outcomes: created, changed, joined. Detail: if a tick is overdue, the time after which ticks are owed.
operations['schedule.start'] = function(key, _, params)
  local schedule, outcome = loadSchedule(key), 'joined'
  if not schedule then
    if not hasRoom() then return 'full' end
    schedule, outcome = newSchedule(params.timing), 'created'
  elseif schedule.timing ~= params.timing then
    outcome = 'changed'
    if schedule.nextTick > now then schedule.nextTick = 0 end
  end
  schedule.timing, schedule.newest, schedule.seenAt, schedule.left = params.timing, params.timing, now, false
  saveSchedule(key, schedule)
  logged = outcome ~= 'joined'
  local isOverdue = schedule.nextTick > 0 and schedule.nextTick <= now
  return outcome, 0, 0, isOverdue and math.max(schedule.cursor, schedule.nextTick - 1)
end

-- One timing is in force at a time: that of the process that started last, or another once nobody serves that one.
local function adoptTiming(schedule, timing)
  if schedule.timing == timing then return true end
  local overdue = schedule.nextTick > 0 and now > schedule.nextTick + OVERDUE_AFTER
  if timing == schedule.newest or schedule.left or overdue or now > schedule.seenAt + UNSEEN_AFTER then
    schedule.timing, schedule.nextTick = timing, 0
    return true
  end
end

-- Moves the cursor and the next tick. Returns the offered tick if it is new, and whether the schedule changed.
local function advance(key, schedule, params)
  if not adoptTiming(schedule, params.timing) then return nil, false end
  local tick, expected = params.tick, schedule.nextTick
  if tick and tick <= schedule.cursor then tick = nil end
  if not (tick or params.next > expected or schedule.left or now >= schedule.seenAt + SEEN_EVERY) then
    return nil, false
  end
  if expected > 0 and expected < (tick or params.next) and now > expected + OVERDUE_AFTER and not schedule.paused then
    log('schedule.tick', key, 'missed')
  end
  schedule.cursor, schedule.nextTick = tick or schedule.cursor, math.max(expected, params.next)
  schedule.seenAt, schedule.left = now, false
  return not schedule.paused and tick, true
end

-- A tick that came during a run. Only the first that a run drops is logged; all are counted.
local function overlap(schedule, lease, tick, queue)
  local wasQueued = schedule.queued > 0
  if queue and not schedule.byHand then schedule.queued = tick end
  if queue and not wasQueued then
    logged = true
    return 'queued'
  end
  logged = schedule.skipFence ~= lease.fence
  schedule.skipped, schedule.skipFence = schedule.skipped + 1, lease.fence
  return 'skipped'
end

-- A new tick takes the place of a queued one.
local function startRun(key, token, params, schedule, crashed, tick)
  if crashed then recordRun(schedule, crashed, 'crashed', crashed.deadline) end
  if tick and schedule.queued > 0 and not schedule.byHand then schedule.skipped = schedule.skipped + 1 end
  schedule.runTick, schedule.queued, schedule.byHand = tick or schedule.queued, 0, false
  local lease, fence = grant(token, params, schedule.failures + 1, '')
  write(leases, key, lease)
  saveSchedule(key, schedule)
  logged = true
  return crashed and 'recovered' or 'claimed', fence, schedule.failures + 1, not tick and schedule.runTick
end

-- A process attends to the schedule, and may offer a tick. Params: timing, next, lease, queue, hold, and for an offer
-- tick and expires. Payload: the token of a run that is still going in that process, which has therefore not crashed.
-- Outcomes: claimed, recovered (detail: the run's tick, if it is not the offered one); untimely;
--           queued, skipped, idle (detail: when a queued tick may be able to start).
operations['schedule.tick'] = function(key, token, params, ownRun)
  logged = false
  local schedule, lease = loadSchedule(key), loadLease(key)
  if schedule and lease and lease.token == token then
    write(leases, key, encodeLease(extend(lease, params.lease)))
    return 'claimed', lease.fence, lease.attempt, schedule.runTick
  end
  if params.tick and (now < params.tick or now >= params.expires) then return 'untimely' end

  local isFree = not lease or (stateOf(lease) == 'crashed' and lease.token ~= ownRun)
  if (not schedule or isFree and (params.tick or schedule.queued > 0)) and not hasRoom() then return 'full' end
  schedule = schedule or newSchedule(params.timing)
  local tick, changed = advance(key, schedule, params)
  -- A queued tick waits for a visit that offers none, so that the audit event never names the wrong tick.
  if isFree and (tick or schedule.queued > 0 and not params.tick) then
    return startRun(key, token, params, schedule, lease, tick)
  end

  local outcome = tick and overlap(schedule, lease, tick, params.queue) or 'idle'
  if changed then saveSchedule(key, schedule) end
  local freeAt = isFree and now or lease.deadline > now and lease.deadline
  return outcome, tick and lease.fence, 0, schedule.queued > 0 and freeAt
end

operations['schedule.complete'], operations['schedule.release'] = finishRun, finishRun

-- A process stops. If it never heard that it was granted a run, that tick is queued for another. Params: timing.
operations['schedule.leave'] = function(key, token, params)
  local schedule, lease = loadSchedule(key), loadLease(key)
  logged = false
  if not schedule then return 'left' end
  schedule.left = schedule.left or schedule.timing == params.timing
  if lease and lease.token == token then
    logged, schedule.queued = true, math.max(schedule.queued, schedule.runTick)
    write(leases, key, false)
    wake(key)
  end
  saveSchedule(key, schedule)
  return logged and 'withdrawn' or 'left', logged and lease.fence
end

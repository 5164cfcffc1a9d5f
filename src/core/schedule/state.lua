-- A schedule is a field of the schedules hash. While it runs, the same field of the lease hash holds the run's lease.
--
--   | cursor | next tick | seen at | queued tick | tick of the run | skipped | fence of the last logged skip | failures
--   | paused | left | queued by hand | token of the last request to run | timing | newest timing | last run |
--
-- The cursor is the last tick that was dealt with. It only moves forward, and that alone keeps a tick from running twice.
-- @needs engine/given-names lease/lease
-- @keys schedules
local SCHEDULE = '<dddddddI4BBBBc0I2c0I2c0I2c0'
--   | outcome | tick | fence | attempt | ended at | who | link |
local LAST_RUN = '<Bc0ddI4dI2c0I2c0'
local schedules = openHash(SCHEDULES)

local function decodeSchedule(packed)
  if not packed then return end
  local cursor, nextTick, seenAt, queued, runTick, skipped, skipFence, failures, paused, left, byHand, request, timing,
    newest, lastRun = unpacked(SCHEDULE, packed)
  return {
    cursor = cursor, nextTick = nextTick, seenAt = seenAt, queued = queued, runTick = runTick, skipped = skipped,
    skipFence = skipFence, failures = failures, paused = paused == 1, left = left == 1, byHand = byHand == 1,
    request = request, timing = timing, newest = newest, lastRun = lastRun,
  }
end

local function loadSchedule(key)
  return decodeSchedule(read(schedules, key))
end

local function saveSchedule(key, s)
  write(schedules, key, pack(SCHEDULE, s.cursor, s.nextTick, s.seenAt, s.queued, s.runTick, s.skipped, s.skipFence,
    s.failures, s.paused and 1 or 0, s.left and 1 or 0, s.byHand and 1 or 0, #s.request, s.request,
    #s.timing, s.timing, #s.newest, s.newest, #s.lastRun, s.lastRun))
end

local function loadLease(key)
  local stored = read(leases, key)
  return stored and (decodeLease(stored))
end

local function recordRun(schedule, lease, outcome, endedAt)
  local claim = paramsOf(lease.params)
  local who, link = claim.who or '', claim.link or ''
  schedule.failures = outcome == 'completed' and 0 or lease.attempt
  schedule.lastRun =
    pack(LAST_RUN, #outcome, outcome, schedule.runTick, lease.fence, lease.attempt, endedAt, #who, who, #link, link)
end

-- Frees the schedule. Returns whether a queued tick can now start.
local function endRun(key, lease, outcome)
  local schedule = loadSchedule(key)
  write(leases, key, false)
  if not schedule then return false end
  recordRun(schedule, lease, outcome, now)
  saveSchedule(key, schedule)
  if schedule.queued > 0 then wake(key) end
  return schedule.queued > 0
end

-- The owner ends its run. Params: outcome. Outcomes: that one (completed, failed or held), or lost.
-- Detail: 1 if a tick is queued.
local function finishRun(key, token, params)
  local lease, outcome = loadLease(key), params.outcome
  if not (lease and owns(token, lease.token, lease.flags)) then return 'lost' end
  if outcome ~= 'held' then return outcome, lease.fence, lease.attempt, endRun(key, lease, outcome) and 1 end
  write(leases, key, encodeLease(surrender(lease)))
  return outcome, lease.fence, lease.attempt
end

-- Gives back the memory of what has already expired. Every reader checks deadlines itself, so when a sweep runs
-- changes no answer. Each part does about a millisecond's worth, and returns how much it left.
-- @needs sweep/records sweep/leases sweep/audit sweep/state

local URGENCY = { 'clean', 'more', 'behind' }

-- Two readings of the memory in use, from the older of which `doctor` works out the growth. It is one to two hours old,
-- or less in a young partition, so as to leave out what Redis allocates when it is first used.
local function noteGrowth(state, bytes)
  local period = math.min(3600000, (now - createdAt / 1000) / 4)
  if state.newer and now < state.newer[1] + period then return end
  state.older, state.newer = state.newer, { now, bytes }
end

-- Params: partitions (how many share the limits of the log). Payload: how many times the usual number of records to
-- look at.
-- Outcomes, never logged: clean; more; behind, for a backlog that writers must not outrun.
operations['sweep'] = function(_, _, params, effort)
  logged = false
  if not storedState then return 'clean' end
  local state, server, auditBytes = loadSweepState(), measureMemory(allowWrites()), auditSize()
  local auditLimit = auditSizeLimit(state, server.limit, auditBytes, params.partitions)
  local left = math.max(
    sweepRecords(RECORDS, state.cursors, 'records', tonumber(effort)), sweepRecords(NAMES, state.cursors, 'names', 1),
    sweepLargeValues(), sweepLeases(state.cursors), trimAudit(auditAgeLimit(state), auditLimit))

  -- An idle partition is swept less and less often. Its next event brings the sweep forward again.
  state.pause = events > (state.events or 0) and 1000 or math.min(2 * (state.pause or 500), 60000)
  state.events, sweepAt = events, left > CLEAN and now or now + state.pause
  sweepAtBytes = eventBytes + math.min(auditLimit / 4, 2 ^ 18)
  noteGrowth(state, server.used - auditBytes)
  saveSweepState(state)
  return URGENCY[left]
end

-- Stores the log's limits with the partition, so that a client without any does not trim it to the defaults.
operations['audit.limit'] = function(_, _, params)
  local state = loadSweepState()
  local maxAge, maxBytes = params.maxAge or state.maxAge, params.maxBytes or state.maxBytes
  logged = maxAge ~= state.maxAge or maxBytes ~= state.maxBytes
  if logged then
    state.maxAge, state.maxBytes, sweepAtBytes = maxAge, maxBytes, 0
    saveSweepState(state)
  end
  return 'set'
end

-- The end of every script: the leases, the state, and one audit entry for the whole batch.
-- @keys audit

local outcomesText = outcomes[2] and table.concat(outcomes, ' ') or outcomes[1]
if extraEvents then
  for _, event in ipairs(extraEvents) do
    local number = numberOf(outcomes, timesLogged, event[3])
    timesLogged[number] = timesLogged[number] + 1
  end
  outcomesText = outcomesText .. '\n' .. cjson.encode(extraEvents)
end

-- With running totals in each entry, a chart needs one entry for each point instead of every event.
local eventsBefore, hasChanged = events, false
for number = 1, #outcomes do
  local outcome, times = outcomes[number], timesLogged[number]
  hasChanged = hasChanged or times > 0
  if not audited then times = 0 end
  events = events + times
  if outcome == 'completed' or outcome == 'released' then
    ran = ran + times
  elseif outcome == 'duplicate' or outcome == 'running' or outcome == 'busy' or outcome == 'skipped' then
    stopped = stopped + times
  elseif outcome == 'failed' or outcome == 'recovered' or outcome == 'dead' then
    failed = failed + times
  end
end
if hasChanged then
  freeBytes = freeBytes - 2 ^ sizeBits -- an estimate on the high side, until the next measurement
  if sweepAt > now + 1000 then sweepAt = now + 1000 end
end
local packed = pack('<' .. string.rep('d', 5 + resultsSize),
  eventsBefore, eventBytes, ran, stopped, failed, unpack(results))
if events > eventsBefore then eventBytes = eventBytes + 24 + #packed + #ARGV[2] + #ARGV[3] + #outcomesText end

local state = pack(STATE,
  createdAt, lastFence, events, eventBytes, ran, stopped, failed, sweepAt, sweepAtBytes, freeBytes, lastNameNumber)

-- WAIT vouches for what a connection has written. A repeated operation may change nothing, yet its first copy must be
-- covered, so the state is then written as it is.
if state ~= firstState or waits or not storedState and (hasWritten or leaseChanges and next(leaseChanges)) then
  local size = #leaseSets
  leaseSets[size + 1], leaseSets[size + 2], storedState = STATE_FIELD, state, state
  if not storedFormat then leaseSets[size + 3], leaseSets[size + 4] = FORMAT_FIELD, FORMAT end
end
writeChanges(LEASES, leaseChanges, leaseSets, leaseDeletes, not hasWritten and LEASES)
if recordSets then call('HSET', unpack(recordSets)) end

if events > eventsBefore then -- audit/entry.ts reads this
  call('XADD', AUDIT, '*', 'results', packed, 'keys', ARGV[2], 'params', ARGV[3], 'outcomes', outcomesText)
end

if countsReplicas then
  local info = redis.pcall('INFO', 'replication')
  if type(info) == 'string' then
    local _, keepingUp = string.gsub(info, 'state=online,offset=%d+,lag=[012]%D', '') -- lag: seconds of silence
    reply[6] = keepingUp > 0 and keepingUp or select(2, string.gsub(info, 'state=online', ''))
    reply[7] = string.find(info, 'repl_backlog_active:1', 1, true) and 1 or 0
  end
end
local isSweepDue = now >= sweepAt or eventBytes >= sweepAtBytes
reply[1], reply[2], reply[4], reply[5] = packed, outcomesText, storedState and createdAt or 0, isSweepDue and 1 or 0
return reply

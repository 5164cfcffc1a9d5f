-- The end of every script: the leases and the state in one write, and one audit entry for the whole batch.

-- With running totals in each entry, a chart needs one entry per point instead of every event.
local packed = pack('<' .. string.rep('d', 5 + 2 * count), eventsBefore, eventBytes, ran, stopped, failed, unpack(results))
local isLogged = audited and events > eventsBefore
if isLogged then eventBytes = eventBytes + 24 + #packed + #ARGV[2] + #ARGV[3] + #outcomes end
if not audited then events, ran, stopped, failed = 0, 0, 0, 0 end

local state = pack(STATE_FORMAT,
  createdAt, lastFence, events, eventBytes, ran, stopped, failed, sweepAt, sweepCursor, auditAge, auditBytes)
local size = #leaseWrites
-- WAIT vouches for what a connection has written. A repeated operation may write nothing, yet its first copy must be covered.
if state ~= firstState or waits or (not storedState and (hasWritten or size > 0)) then
  leaseWrites[size + 1], leaseWrites[size + 2], size = STATE, state, size + 2
  storedState = state
end
if size > 0 then
  if not hasWritten then call('HDEL', LEASES, '-') end -- see hasRoom
  for from = 1, size, 4000 do -- unpack has a limit
    call('HSET', LEASES, unpack(leaseWrites, from, size < from + 3999 and size or from + 3999))
  end
end

if isLogged then -- audit/entry.ts reads this
  call('XADD', AUDIT, '*', 'results', packed, 'keys', ARGV[2], 'params', ARGV[3], 'outcomes', outcomes)
end

if countsReplicas then
  local info = redis.pcall('INFO', 'replication')
  if type(info) == 'string' then
    local _, keepingUp = string.gsub(info, 'state=online,offset=%d+,lag=[012]%D', '') -- lag: seconds of silence
    reply[6] = keepingUp > 0 and keepingUp or select(2, string.gsub(info, 'state=online', ''))
    reply[7] = string.find(info, 'repl_backlog_active:1', 1, true) and 1 or 0
  end
end
reply[1], reply[2], reply[4], reply[5] = packed, outcomes, storedState and createdAt or 0, sweepAt <= now and 1 or 0
return reply

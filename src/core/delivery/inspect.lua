-- Operations that wait for no replica: they look, or keep the list of queues.
-- @needs delivery/describe delivery/share

-- A key that has become another type counts as empty, so that it does not hide the other queues from an operator.
local function listLength(q)
  return q.list and (tonumber(redis.pcall('LLEN', q.list)) or 0) + call('LLEN', q.arrived) or 0
end

operations['delivery.depth'] = function(_, _, params)
  local q = openQueue(params)
  logged = false
  return 'found', 0, 0, { q.waiting + listLength(q), q.inFlight, q.retrying, call('ZCARD', q.dead) }
end

-- For a user who may not ask Redis for the size, all values are taken to be like the smaller of those at the two ends.
local function listBytes(q)
  local length = listLength(q)
  if length == 0 then return 0 end
  local function sizeAt(index) return #(redis.pcall('LINDEX', q.list, index) or '') end
  local measured = tonumber(redis.pcall('MEMORY', 'USAGE', q.list, 'SAMPLES', 1000))
  return measured or length * (math.min(sizeAt(0), sizeAt(-1)) + 8)
end

-- Detail: { its bytes, how many more it may take }. A list that was never consumed is only a key of the user's, with no
-- limit. Outcomes: found, absent.
operations['delivery.size'] = function(_, _, params)
  local q = openQueue(params)
  local size = q.bytes + listBytes(q)
  logged = false
  if q.isNew then return 'absent', 0, 0, { size, 0 } end
  measureMemory(true) -- Pushes are not counted against the budget.
  return 'found', 0, 0, { size, roomBeyond(size) }
end

-- What the audit log calls a job. Payload: its id.
operations['delivery.label'] = function(_, _, params, id)
  local job = fetch(openQueue(params), 'j' .. id)
  logged = false
  return 'found', 0, 0, job and job.label or nil
end

-- A page of dead letters. Params: after, upTo (places in `dead`, as text), limit, idsOnly.
-- Detail: { the letters or their ids, the place of the last one if more follow, the latest place so far }.
operations['delivery.dead'] = function(_, _, params)
  local q, out, bytes, cursor = openQueue(params), { places = {} }, 0, ''
  local found =
    call('ZRANGEBYSCORE', q.dead, '(' .. params.after, params.upTo or '+inf', 'WITHSCORES', 'LIMIT', 0, params.limit + 1)
  for i = 1, #found / 2 do
    if i > params.limit or bytes > MAX_JOB_BYTES then
      cursor = string.format('%.0f', found[2 * i - 2])
      break
    end
    local id = found[2 * i - 1]
    local job = not params.idsOnly and fetch(q, 'j' .. id)
    if job then bytes = bytes + describe(q, out, id, 0, job.attempts, job) else out[i] = id end
  end
  logged = false
  return 'found', 0, 0, { withValues(q, out), cursor, string.format('%.0f', math.max(lastFence, micros)) }
end

-- With shards a list's own registration lies in the list's slot, where nobody would look. Params: isListed.
operations['delivery.register'] = function(id, _, params)
  logged = false
  allowWrites()
  call(params.isListed and 'SADD' or 'SREM', QUEUES, id)
  return 'registered'
end

-- One page of the partition's queues. Payload: the cursor.
operations['delivery.scan'] = function(_, _, _, cursor)
  logged = false
  return 'found', 0, 0, call('SSCAN', QUEUES, cursor, 'COUNT', 200)
end

-- Hands jobs out: first stored ones that are ready, then for a list the values on the user's own key.
-- @needs delivery/retry

local MAX_REPLY_BYTES = 1048576
local LARGE_VALUE = 1024
local JOBS_PER_READ = 32 -- a job's entry names up to 1,000 values, which takes some 20 kB
-- What the takes of one script call may cost together, in bytes, and what a lease adds. Later ones are told to ask again.
local budget, STORED_COST, LISTED_COST = 2 * MAX_REPLY_BYTES, 4096, 2048

-- Values that were added before the gather's maxItems was known can make a job too long. The rest becomes the next.
local function split(q, id, job, size)
  local parts, line = words(job.parts), fetch(q, q.linePrefix .. job.key)
  local restId, rest, bytes = parts[size + 1], {}, 0
  for name, value in pairs(job) do rest[name] = value end
  for _, value in ipairs(readMany(q.jobs, { unpack(parts, 1, size) })) do bytes = bytes + #value end
  rest.parts, rest.count, rest.bytes = table.concat(parts, ' ', size + 1), job.count - size, job.bytes - bytes
  job.parts, job.count, job.bytes, job.next = table.concat(parts, ' ', 1, size), size, bytes, restId
  if line.tail == id then line.tail = restId end
  store(q, 'j' .. id, job)
  store(q, 'j' .. restId, rest)
  store(q, q.linePrefix .. job.key, line)
end

-- Adding to an open job leaves its score alone, so one that turns out not to be ready is moved on here.
local function takeStored(q, out, ids, max, suspects, token, params)
  local bytes, hasFirstTry = 0, false
  local due = call('ZRANGEBYSCORE', dueKey(q), 0, now, 'LIMIT', 0, params.quiet and max + 32 or max)
  if q.dueAt == SUSPECT and suspects > 0 then
    local first = call('ZRANGEBYSCORE', q.due, SUSPECT, SUSPECT, 'LIMIT', 0, suspects)
    for i, id in ipairs(first) do table.insert(due, i, id) end
  end
  local fields = {}
  for i = 1, #due do fields[i] = 'j' .. due[i] end
  local packed
  for i, id in ipairs(due) do
    local place = (i - 1) % JOBS_PER_READ + 1
    if place == 1 then packed = call('HMGET', q.jobs.key, unpack(fields, i, math.min(i + JOBS_PER_READ - 1, #due))) end
    local job = fetch(q, fields[i], packed[place])
    local at = readyAt(job, q)
    if at > now then
      schedule(q, id, at)
      bytes = bytes + #job.parts
    else
      if job.attempts == 0 and job.count > q.maxItems then split(q, id, job, q.maxItems) end
      hasFirstTry = hasFirstTry or not job.error
      ids[#ids + 1], bytes = id, bytes + start(q, out, id, job, token, params)
    end
    if #ids == max or bytes > MAX_REPLY_BYTES then break end
  end
  if #ids > 0 then
    allowWrites()
    call('ZREM', q.due, unpack(ids))
  end
  q.dueAt, budget = firstScore(dueKey(q)), budget - bytes - STORED_COST * #ids
  return bytes, hasFirstTry
end

-- Removes values from one end of a list of this length until `values` has `max`. Returns the bytes so far.
-- Nothing tells a value's size before it is read, so they are read one by one: a range could hold gigabytes. Three
-- things keep that cheap. Reading, unlike popping, adds nothing to Redis's log; an index that is text needs no printf;
-- and trimming as we go keeps each index near its end of the list.
local function popInto(values, max, bytes, list, length, fromLeft)
  local size = #values
  local last = math.min(max, size + length)
  if size == last then return bytes end
  local indexes = fromLeft
    and { '0', '1', '2', '3', '4', '5', '6', '7', '8', '9', '10', '11', '12', '13', '14', '15', '16' }
    or { '-1', '-2', '-3', '-4', '-5', '-6', '-7', '-8', '-9', '-10', '-11', '-12', '-13', '-14', '-15', '-16', '-17' }
  while size < last and bytes <= MAX_REPLY_BYTES do
    local before = size
    for i = 1, math.min(#indexes - 1, last - size) do
      local value = call('LINDEX', list, indexes[i])
      size, bytes = size + 1, bytes + #value
      values[size] = value
      if bytes > MAX_REPLY_BYTES then break end
    end
    local firstKept = indexes[size - before + 1]
    allowWrites()
    call('LTRIM', list, fromLeft and firstKept or '0', fromLeft and '-1' or firstKept)
  end
  return bytes
end

-- Writes the lease under the fields STEM1 to STEMcount. Joining a digit costs less than formatting a number.
local function leaseEach(stem, count, lease)
  local digits, tens, newLeases = { [0] = '0', '1', '2', '3', '4', '5', '6', '7', '8', '9' }, stem, leases.changes
  for i = 1, count do
    if i % 10 == 0 then tens = stem .. string.format('%d', i / 10) end
    newLeases[tens .. digits[i % 10]] = lease
  end
end

-- The hot path. These values get no job: small ones are stored as one entry, and their leases are one string under
-- several fields. Returns whether the list has more, the values, and their part of the take's entry.
local function takeFromList(q, max, bytesBefore, length, token, params)
  local values, arrivals = {}, call('LLEN', q.arrived)
  local bytes = popInto(values, max, bytesBefore, q.arrived, arrivals, false)
  bytes = popInto(values, max, bytes, q.list, length, params.side == 'left')
  if #values == 0 then return length + arrivals > 0, nil, {} end

  budget = budget - (bytes - bytesBefore) - LISTED_COST * #values
  local lease, fence = grant(token, params, 1, '')
  leaseEach(q.leasePrefix .. string.format('%.0f-', fence), #values, lease)
  local take = { fence = fence, listed = #values, isLarge = bytes - bytesBefore > LARGE_VALUE * #values or nil }
  if take.isLarge then
    for i = 1, #values do write(q.jobs, 'v' .. token .. i, values[i]) end
  else
    store(q, 'v' .. token, values)
  end
  return length + arrivals > #values, values, take
end

-- Goes on when Redis is out of memory: it adds little, and only consuming gives a backlog's memory back.
-- Params: lease and the retry policy; side; quiet, maxWait, maxItems. Payload: how many jobs the caller can start now,
-- how many more it would keep ready, and how many may be suspects. Outcomes: claimed, empty.
-- Detail: { stored jobs, milliseconds until another may be ready or -1, list values }. The fence is that of the values.
operations['delivery.take'] = function(_, token, params, payload)
  local q = openQueue(params)
  local length = q.list and call('LLEN', q.list) -- first, since it fails for a key of another type
  local repeated = repeatTake(q, token, params)
  if repeated then
    logged = false
    return 'claimed', 0, 0, { repeated, 0 }
  end

  if budget <= 0 then
    logged = false
    return 'empty', 0, 0, { {}, 0 }
  end
  register(q, 'takenAt')
  recover(q)
  if params.quiet then q.quiet, q.maxWait, q.maxItems = params.quiet, params.maxWait, params.maxItems end
  local slots, ahead, suspects = string.match(payload, '(%d+) (%d+) (%d+)')
  local out, ids, max, bytes, hasFirstTry = { places = {} }, {}, tonumber(slots), 0, false
  -- A retry is never kept ready: if another job crashed the process, it would lose an attempt that it never had.
  if q.dueAt > now then
    max = max + ahead
  elseif max > 0 then
    bytes, hasFirstTry = takeStored(q, out, ids, max, tonumber(suspects), token, params)
  end
  local hasMore, values, take = false, nil, {}
  if length then hasMore, values, take = takeFromList(q, max - #ids, bytes, length, token, params) end
  local hasJobs = #ids > 0 or values ~= nil
  if hasJobs then openTake(q, token, params, ids, take) end
  logged = hasJobs and (hasFirstTry or values ~= nil or mayLogRetry(q))

  -- A caller that may have no suspect asks again when its own has ended.
  local dueAt = q.dueAt == SUSPECT and suspects == '0' and firstScore(dueKey(q), 0) or q.dueAt
  local nextAt = hasMore and now or math.min(dueAt, q.recoverAt)
  if nextAt > now then q.lookAt = nextAt end
  return hasJobs and 'claimed' or 'empty', take.fence, take.left,
    { withValues(q, out), nextAt == NEVER and -1 or math.max(nextAt - now, 0), values }
end

-- Takes in the items of a backup. Where a key already has a state, the one that better prevents a repeat stays.
-- params.merge is the id of a merge, whose other server has stopped while the work that it guarded may still run.
-- @needs backup/load/owner record/records record/names record/large-values schedule/state sweep/state delivery/jobs
-- @needs lease/hold record/finished
-- @keys audit sinks

local function define(name, load)
  defineOwned(name, function(key, params, payload)
    measureMemory(allowWrites())
    if freeBytes <= 0 then return 'full' end
    return load(key, params, payload)
  end)
end

-- Params, all optional: fence, maxAge, maxBytes, events.
define('state', function(_, params)
  lastFence, events = math.max(lastFence, params.fence or 0), math.max(events, params.events or 0)
  local state = loadSweepState()
  state.maxAge, state.maxBytes = state.maxAge or params.maxAge, state.maxBytes or params.maxBytes
  saveSweepState(state)
end)

-- Whether a record of this kind and deadline takes the place of what the key has.
local function prevails(kind, expiresAt, ours, lease)
  if lease then return isFinished(kind) end
  local ourKind, ourExpiry = decodeRecord(ours)
  if not ourKind or isFinished(kind) ~= isFinished(ourKind) then return not isFinished(ourKind) end
  return expiresAt > ourExpiry
end

-- Payload: rows as in items.ts, in JSON. With params.large there is one, whose value is stored under that name, and
-- with params.isAhead it has been sent ahead. Outcomes: done, missing (that value).
define('records', function(_, params, payload)
  if params.isAhead and call('HEXISTS', LARGE_VALUES, params.large) == 0 then return 'missing' end
  local rows, fields = cjson.decode(payload), {}
  for i, row in ipairs(rows) do fields[i] = row[11] and idField(row[11], row[1], row[3]) or row[1] end
  local ours, leased = readMany(records, fields), readMany(leases, fields)
  for i, field in ipairs(fields) do
    local _, kind, expiresAt, fence, attempt, owner, endedAt, fingerprint, link, value = unpack(rows[i])
    local old = records.changes[field] or ours[i]
    if expiresAt > now and (not (old or leased[i]) or prevails(kind, expiresAt, old, leased[i])) then
      local oldKind, _, _, _, _, _, _, _, valueAt = decodeRecord(old)
      if oldKind == DONE_LARGE then deleteLarge(largeName(string.sub(old, valueAt))) end
      if params.isAhead then keepLarge(value, expiresAt) elseif params.large then value = storeLarge(params.large, value, expiresAt) end
      if leased[i] then leases.changes[field] = false end
      records.changes[field] = encodeRecord(params.large and DONE_LARGE or kind, expiresAt, fence, attempt, owner, endedAt,
        fingerprint, link == '' and link or shortenLink(link, expiresAt), value)
    end
  end
end)

local function rankOf(list)
  local ranks, rank = { crashed = 1, held = 2, running = 3 }, 0
  for _, lease in ipairs(list) do rank = math.max(rank, ranks[stateOf(lease)]) end
  return rank
end

-- Payload: the field's leases. Params: holdAfter. A once run that was alive then may have finished since, so it is held
-- unless its owner reports here. A lock's waiters are left out, as they ask again by themselves.
define('leases', function(field, params, packed)
  local theirs, ours, waiting = decodeField(packed), decodeField(read(leases, field) or '')
  local lease = theirs[1]
  if lease and params.holdAfter and lease.deadline > params.holdAfter then holdOnCrash(lease) end
  if rankOf(theirs) <= rankOf(ours) or isFinished((decodeRecord(read(records, field)))) then return end
  leases.changes[field], records.changes[field] = encodeField(theirs, waiting), false
end)

define('schedules', function(field, _, packed)
  local ours = loadSchedule(field)
  if not ours or ours.cursor < decodeSchedule(packed).cursor then write(schedules, field, packed) end
end)

-- For a list that lies in another partition: see 'delivery.register'.
define('register', function(id) call('SADD', QUEUES, id) end)

-- Params: timing, fence.
define('queue', function(_, params)
  local q = openQueue(params)
  lastFence = math.max(lastFence, params.fence)
  if q.isNew then q.quiet, q.maxWait, q.maxItems = unpack(params.timing) end
  register(q, 'takenAt')
end)

-- The id under which to store a value, or nothing if it has been taken in before. In a merge it may since have been
-- delivered, so only a receipt can tell, and the other server may have given the same id to another value.
local function idToStore(q, id, params)
  local isTaken = q.jobs.changes[id] or call('HEXISTS', q.jobs.key, id) == 1
  if not params.merge then return not isTaken and id end
  local receipt = 'merged:' .. params.merge .. q.leasePrefix .. id
  if textIn(read(records, receipt)) then return end
  records.changes[receipt] = plainRecord('', now + 30 * 86400000)
  return isTaken and string.format('%.0f', nextFence()) or id
end

local function extendJob(q, jobId, job, id, bytes)
  job.parts, job.count, job.bytes = job.parts .. ' ' .. id, job.count + 1, job.bytes + bytes
  store(q, 'j' .. jobId, job)
  if call('ZSCORE', q.dead, jobId) then return end
  local line = fetch(q, q.linePrefix .. job.key)
  line.count, line.bytes, q.waiting = line.count + 1, line.bytes + bytes, q.waiting + (job.attempts == 0 and 1 or 0)
  store(q, q.linePrefix .. job.key, line)
end

-- One value of a job. Params: id, jobId, job (all but its values), isDead, deadAt. Payload: the value.
define('value', function(_, params, value)
  local q, job = openQueue(params), params.job
  local id = idToStore(q, params.id, params)
  if not id then return end
  storeValue(q, id, value)
  local begun = params.id ~= params.jobId and fetch(q, 'j' .. params.jobId)
  if begun and begun.key == job.key and not read(leases, q.leasePrefix .. params.jobId) then
    return extendJob(q, params.jobId, begun, id, #value)
  end

  job.parts, job.count, job.bytes = id, 1, #value
  if params.isDead then
    call('ZADD', q.dead, params.deadAt or nextFence(), id)
    return store(q, 'j' .. id, job)
  end
  local attempts, at, isSuspect = job.attempts, job.readyAt or 0, job.isSuspect
  enqueue(q, id, job, q)
  countIdle(q, job, -1)
  job.attempts, job.readyAt, job.isSuspect = attempts, at, isSuspect
  countIdle(q, job, 1)
  if not job.key or fetch(q, q.linePrefix .. job.key).head == id then schedule(q, id, isSuspect and SUSPECT or readyAt(job, q)) end
end)

-- The key is the value's index, by which a repeat is known. Touches the list of restored values.
define('listed', function(index, _, value)
  local restored = touchedKeys()
  if call('LLEN', restored) == tonumber(index) then call('RPUSH', restored, value) end
end)

-- Params: id, totals (as engine/frame.ts draws them, but for the bytes), texts. Payload: the results.
define('entry', function(_, params, stored)
  local keysText, paramsText, outcomesText = unpack(params.texts)
  local head = pack('<ddddd', params.totals[1], eventBytes, unpack(params.totals, 2))
  local added = redis.pcall('XADD', AUDIT, params.id,
    'results', head .. string.sub(stored, #head + 1), 'keys', keysText, 'params', paramsText, 'outcomes', outcomesText)
  if type(added) == 'table' then return string.find(added.err, 'equal or smaller', 1, true) and 'done' or error(added) end
  eventBytes = eventBytes + 24 + #stored + #keysText + #paramsText + #outcomesText
  ran, stopped, failed = unpack(params.totals, 2)
end)

define('sink', function(field, _, progress) call('HSET', SINKS, field, progress) end)

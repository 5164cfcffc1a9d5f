-- A queue holds jobs. A job is what one handler call gets: a list's value, a gather's batch or a route's delivery. It
-- is always in one place: behind another job of its key, in `due`, under a lease, or in `dead`.
--
--   due     sorted set  job ids, by the earliest time at which they may be ready, or SUSPECT
--   taken   sorted set  the tokens of takes that still hold leases, by the earliest time at which one may run out
--   dead    sorted set  job ids, in the order in which they were given up
--   arrived list        values that an idle consumer's blocking call took off the user's list: see watcher.ts
--   jobs    hash        ''        the queue's state, below
--                       ID        the bytes of one value: a list's own, or all of the payload that add.lua got
--                       'j' ID    a job. A list's value has none until it fails.
--                       KIND:KEY  a line: the jobs of one key, linked by `next`, of which only the head is delivered
--                       't' TOKEN a take: how many leases are left, its stored jobs, and how many list values it had
--                       'v' TOKEN those values, or 'v' TOKEN N each if they are large. The id of number N is FENCE-N.
--
-- Jobs, lines, takes and a take's values are entries: tables, stored as MessagePack.
local NEVER = math.huge
local MAX_JOB_VALUES, MAX_JOB_BYTES = 1000, 4194304
-- Lua reads every byte of each string that it gets or makes, so values are never joined or cut. Besides, each costs as
-- much time as VALUE_OVERHEAD bytes do, so a limit in bytes also bounds many small values.
local VALUE_OVERHEAD, LARGE_JOB = 256, 8192
-- The time at which a job is ready if it may be what crashes its process. A consumer runs one such job at a time.
local SUSPECT = -1

-- waiting counts values; inFlight and retrying count jobs. dueAt and recoverAt are never later than the first score of
-- `due` and `taken`, and save looking there. lookAt is when idle consumers look next, so only an earlier job wakes
-- them. Then the timing of a gather's latest consumer, which `add` is not told, and for tidy.lua the times of the latest
-- add and take, to the minute.
local QUEUE = '<ddddddddddd'
local queues

-- The key of `due`, brought up to date with what `schedule` has noted.
local function dueKey(q)
  if q.scheduled then call('ZADD', q.due, unpack(q.scheduled)) end
  q.scheduled = nil
  return q.due
end

local function closeQueues()
  for id, q in pairs(queues) do
    local state = pack(QUEUE, q.waiting, q.inFlight, q.retrying, q.dueAt, q.recoverAt, q.lookAt,
      q.quiet, q.maxWait, q.maxItems, q.addedAt, q.takenAt)
    if state ~= q.stored and not q.isForgotten then write(q.jobs, '', state) end
    for field, entry in pairs(q.changed) do write(q.jobs, field, entry and cmsgpack.pack(entry)) end
    dueKey(q)
    if q.wakes then wake(id) end
  end
end

-- params.queue is "kind:name". queue.ts declares the same keys.
local function openQueue(params)
  if not queues then queues, atCommit[#atCommit + 1] = {}, closeQueues end
  local id = params.queue
  if queues[id] then return queues[id] end
  local prefix, kind = string.sub(LEASES, 1, -7), string.match(id, '^%a+')
  local jobs = openHash(prefix .. 'jobs:' .. id)
  local q = {
    id = id, kind = kind, jobs = jobs, stored = read(jobs, ''), leasePrefix = id .. '#', linePrefix = kind .. ':',
    entries = {}, changed = {},
    due = prefix .. 'due:' .. id, taken = prefix .. 'taken:' .. id, dead = prefix .. 'dead:' .. id,
  }
  if kind == 'list' then q.list, q.arrived = string.sub(id, 6), prefix .. 'arrived:' .. id end
  q.isNew = not q.stored
  q.stored = q.stored or pack(QUEUE, 0, 0, 0, NEVER, NEVER, 0, 0, 0, MAX_JOB_VALUES, 0, 0)
  q.waiting, q.inFlight, q.retrying, q.dueAt, q.recoverAt, q.lookAt, q.quiet, q.maxWait, q.maxItems, q.addedAt, q.takenAt =
    unpacked(QUEUE, q.stored)
  queues[id] = q
  return q
end

-- Makes the queue known to operators, and notes its use as 'addedAt' or 'takenAt'.
local function register(q, use)
  q[use] = now - now % 60000
  if not q.isNew then return end
  hasRoom()
  call('SADD', QUEUES, q.id)
  q.isNew = false
end

-- An entry, or false. It is decoded once a batch, so all who fetch it share one table.
-- `packed` is its stored form, if the caller has read that already.
local function fetch(q, field, packed)
  if q.entries[field] == nil then
    packed = packed or read(q.jobs, field)
    q.entries[field] = packed and cmsgpack.unpack(packed)
  end
  return q.entries[field]
end

-- false deletes the entry. It is encoded at the end of the batch.
local function store(q, field, entry)
  q.entries[field], q.changed[field] = entry, entry
end

local function readMany(hash, fields)
  local values, changed = call('HMGET', hash.key, unpack(fields)), hash.changed
  for i = 1, #fields do
    local value = changed[fields[i]]
    if value ~= nil then values[i] = value end
  end
  return values
end

local function words(text)
  if not string.find(text, ' ', 1, true) then return { text ~= '' and text or nil } end
  local list, size = {}, 0
  for word in string.gmatch(text, '[^ ]+') do
    size = size + 1
    list[size] = word
  end
  return list
end

local function schedule(q, id, at)
  hasRoom()
  if at ~= q.lastAt then q.lastAt, q.lastScore = at, string.format('%.0f', at) end
  local scheduled = q.scheduled or {}
  local size = #scheduled
  q.scheduled, scheduled[size + 1], scheduled[size + 2] = scheduled, q.lastScore, id
  if size > 4000 then dueKey(q) end -- unpack has a limit
  if at < q.dueAt then q.dueAt = at end
  if at < q.lookAt then q.lookAt, q.wakes = at, true end
end

-- Counts a job into (1) or out of (-1) those that are neither leased nor dead.
local function countIdle(q, job, sign)
  if job.attempts == 0 then q.waiting = q.waiting + sign * job.count else q.retrying = q.retrying + sign end
end

-- An open job still takes values, and is ready when they pause.
local function readyAt(job, timing)
  if not job.open or job.count >= timing.maxItems then return job.readyAt end
  return math.max(job.readyAt, math.min(job.lastAt + timing.quiet, job.firstAt + timing.maxWait))
end

-- Tells the inline callers of the job's key to look again.
local function wakeLine(q, job)
  if job.watched then wake(q.id .. ' ' .. job.key) end
end

-- Stores a job that is to wait for its first attempt, behind the others of its key if it has one.
local function enqueue(q, id, job, timing)
  job.attempts, job.readyAt = 0, now
  countIdle(q, job, 1)
  store(q, 'j' .. id, job)
  local line = job.key and fetch(q, q.linePrefix .. job.key)
  if line then
    local tail = fetch(q, 'j' .. line.tail)
    tail.next, tail.watched = id, tail.watched or job.watched
    if tail.open then
      tail.open = nil
      if line.head == line.tail then schedule(q, line.head, now) end
    end
    store(q, 'j' .. line.tail, tail)
    line.tail, line.count, line.bytes = id, line.count + job.count, line.bytes + job.bytes
  else
    line = job.key and { head = id, tail = id, count = job.count, bytes = job.bytes }
    schedule(q, id, readyAt(job, timing))
  end
  if job.key then store(q, q.linePrefix .. job.key, line) end
end

-- The job is finished or dead: the next of its key has its turn.
local function leaveLine(q, job)
  if not job.key then return end
  wakeLine(q, job)
  if not job.next then return store(q, q.linePrefix .. job.key, false) end
  local line, head = fetch(q, q.linePrefix .. job.key), fetch(q, 'j' .. job.next)
  line.head, line.count, line.bytes, head.readyAt = job.next, line.count - job.count, line.bytes - job.bytes, now
  store(q, q.linePrefix .. job.key, line)
  store(q, 'j' .. job.next, head)
  schedule(q, job.next, readyAt(head, q))
end

local function erase(q, id, job)
  store(q, 'j' .. id, false)
  for _, part in ipairs(words(job.parts)) do write(q.jobs, part, false) end
end

-- Makes the head of a line a dead letter.
local function bury(q, id, job, reason)
  hasRoom()
  call('ZADD', q.dead, nextFence(), id)
  leaveLine(q, job)
  job.error, job.failedAt, job.open, job.next, job.watched = reason, now, nil, nil, nil
  store(q, 'j' .. id, job)
end

-- Appends a job to `out`, as job.ts draws it, and returns the cost of its values in bytes. The client reads those of a
-- large job itself, except from a list, where that wait would let later values overtake.
local function describe(q, out, id, fence, attempt, job)
  local at, cost, places = #out, job.bytes + VALUE_OVERHEAD * job.count, out.places
  out[at + 1], out[at + 2], out[at + 3], out[at + 4], out[at + 5] = id, fence, attempt, job.key or false, job.label or false
  out[at + 6], out[at + 7], out[at + 8] = job.firstAt or 0, job.readyAt == SUSPECT, job.error or false
  out[at + 9], out[at + 10] = job.failedAt or 0, job.count
  if job.value then
    out[at + 11] = job.value
  elseif not q.list and (cost > LARGE_JOB or #places > 4000) then
    out[at + 10], out[at + 11] = 0, job.parts
  else
    for i, part in ipairs(words(job.parts)) do out[at + 10 + i], places[#places + 1] = part, at + 10 + i end
  end
  return cost
end

-- Puts values in place of the ids that `describe` left in `out`, which began as { places = {} }.
local function withValues(q, out)
  local places, parts = out.places, {}
  if #places == 0 then return out end
  for i = 1, #places do parts[i] = out[places[i]] end
  local values = readMany(q.jobs, parts)
  for i = 1, #places do out[places[i]] = values[i] end
  return out
end

-- A queue holds jobs. A job is what one handler call gets: a list's value, a gather's batch or a route's delivery. It
-- is always in one place: behind another job of its key, in `due`, under a lease, or in `dead`.
--
--   due     sorted set  job ids, by the earliest time at which they may be ready; suspects first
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
-- @needs engine/room engine/given-names
-- @keys queues
local NEVER = math.huge
local MAX_JOB_VALUES, MAX_JOB_BYTES = 1000, 4194304

local QUEUE = '<ddddddddddddd'
local queues = {}

local function encodeState(q)
  return pack(QUEUE, q.waiting, q.inFlight, q.retrying, q.dueAt, q.recoverAt, q.lookAt,
    q.quiet, q.maxWait, q.maxItems, q.addedAt, q.takenAt, q.bytes, q.retriesLoggedTo)
end

local function decodeState(q)
  q.waiting, q.inFlight, q.retrying, -- a count of values, and two of jobs
    q.dueAt, q.recoverAt, -- never later than the first scores of `due` and `taken`, which saves looking there
    q.lookAt, -- when idle consumers look next, so that only an earlier job wakes them
    q.quiet, q.maxWait, q.maxItems, -- the timing of a gather's latest consumer, which `add` is not told
    q.addedAt, q.takenAt, -- the latest add and take, to the minute, for tidy.lua
    q.bytes, -- the sum of sizeOf all jobs, dead ones too
    q.retriesLoggedTo = unpacked(QUEUE, q.stored) -- see mayLogRetry
end

-- About what a job takes in Redis.
local function sizeOf(job)
  return job.bytes + 512 * job.count
end

-- The key of `due`, brought up to date with what `schedule` has noted.
local function dueKey(q)
  if q.scheduled then call('ZADD', q.due, unpack(q.scheduled)) end
  q.scheduled = nil
  return q.due
end

atEnd[#atEnd + 1] = function()
  for id, q in pairs(queues) do
    local state = encodeState(q)
    if state ~= q.stored and not q.isForgotten then write(q.jobs, '', state) end
    for field, entry in pairs(q.changed) do write(q.jobs, field, entry and cmsgpack.pack(entry)) end
    dueKey(q)
    if q.wakes then wake(id) end
  end
end

-- params.queue is "kind:name". The operation touches the queue's keys, in the order of queueKeys in redis/keys.ts.
local function openQueue(params)
  local id = params.queue
  if queues[id] then return queues[id] end
  local kind, jobsKey, due, taken, dead, arrived, list = string.match(id, '^%a+'), touchedKeys()
  local jobs = openHash(jobsKey)
  local q = {
    id = id, kind = kind, jobs = jobs, stored = read(jobs, ''), leasePrefix = id .. '#', linePrefix = kind .. ':',
    entries = {}, changed = {}, due = due, taken = taken, dead = dead,
  }
  if kind == 'list' then q.list, q.arrived = list, arrived end
  q.isNew = not q.stored
  q.stored = q.stored or pack(QUEUE, 0, 0, 0, NEVER, NEVER, 0, 0, 0, MAX_JOB_VALUES, 0, 0, 0, 0)
  decodeState(q)
  queues[id] = q
  return q
end

-- Makes the queue known to operators, and notes its use as 'addedAt' or 'takenAt'.
local function register(q, use)
  q[use] = now - now % 60000
  if not q.isNew then return end
  allowWrites()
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
  local values, changed = call('HMGET', hash.key, unpack(fields)), hash.changes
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

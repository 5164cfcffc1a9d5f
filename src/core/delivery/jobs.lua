-- Where a job waits, and how it leaves.
-- @needs delivery/state engine/fence

-- The score in `due` of a job that may be what crashes its process. A consumer runs one such job at a time.
local SUSPECT = -1

local function schedule(q, id, at)
  allowWrites()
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

-- Stores the bytes of one value, which becomes part of a job.
local function storeValue(q, id, value)
  write(q.jobs, id, value)
  q.bytes = q.bytes + sizeOf({ bytes = #value, count = 1 })
end

-- Stores a job that is to wait for its first attempt, behind the others of its key if it has one.
local function enqueue(q, id, job, timing)
  job.attempts, job.readyAt, job.isSuspect = 0, now, nil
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
  q.bytes = q.bytes - sizeOf(job)
  store(q, 'j' .. id, false)
  for _, part in ipairs(words(job.parts)) do write(q.jobs, part, false) end
end

-- Makes the head of a line a dead letter.
local function bury(q, id, job, reason)
  allowWrites()
  call('ZADD', q.dead, nextFence(), id)
  leaveLine(q, job)
  job.error, job.failedAt, job.open, job.next, job.watched = reason, now, nil, nil, nil
  store(q, 'j' .. id, job)
end

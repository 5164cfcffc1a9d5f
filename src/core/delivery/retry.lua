-- The leases of a take, and what becomes of a job whose lease ends without success.

-- A lease's fingerprint: it is for a list's value on its first attempt, a job in a line, or any other job.
local LISTED, IN_LINE, ALONE = '', 'k', 'j'
local CRASHED = 'Its lease ran out: the handler crashed or lost its link.'
local SUSPECT_AFTER = 3 -- crashes in a row

local function watchTake(q, token, deadline)
  hasRoom()
  call('ZADD', q.taken, deadline, token)
  if deadline < q.recoverAt then q.recoverAt = deadline end
end

-- `take` has the fence and count (`listed`) of its list values, if it got any.
local function openTake(q, token, params, ids, take)
  take.ids, take.left = table.concat(ids, ' '), #ids + (take.listed or 0)
  q.inFlight = q.inFlight + take.left
  store(q, 't' .. token, take)
  watchTake(q, token, now + params.lease)
end

-- Counts `ended` of the take's leases as gone.
local function shrinkTake(q, token, ended)
  local take = fetch(q, 't' .. token)
  take.left, q.inFlight = take.left - ended, q.inFlight - ended
  store(q, 't' .. token, take.left > 0 and take)
  if take.left > 0 then return end
  if take.isLarge then
    for i = 1, take.listed do write(q.jobs, 'v' .. token .. i, false) end
  elseif take.listed then
    store(q, 'v' .. token, false)
  end
  hasRoom()
  call('ZREM', q.taken, token)
end

-- The leases that a take still holds, in the order taken, each with its job's id and its field.
local function leasesOf(q, token)
  local take, held, fields = fetch(q, 't' .. token), {}, {}
  if not take then return held end
  local ids = words(take.ids)
  for i = 1, take.listed or 0 do ids[#ids + 1] = string.format('%.0f-%d', take.fence, i) end
  for i, id in ipairs(ids) do fields[i] = q.leasePrefix .. id end
  for i, stored in ipairs(readMany(leases, fields)) do
    if stored and string.sub(stored, 1, 16) == token then
      local lease = decodeLease(stored)
      lease.id, lease.field = ids[i], fields[i]
      held[#held + 1] = lease
    end
  end
  return held
end

-- The stored job, or a stand-in that holds a list's value.
local function jobOf(q, id, lease)
  if lease.fingerprint ~= LISTED then return fetch(q, 'j' .. id) end
  local values, number = fetch(q, 'v' .. lease.token), string.match(id, '%d+$')
  local value = values and values[tonumber(number)] or read(q.jobs, 'v' .. lease.token .. number)
  return { parts = id, count = 1, bytes = #value, value = value }
end

local function endLease(q, id, lease)
  write(leases, q.leasePrefix .. id, false)
  shrinkTake(q, lease.token, 1)
end

-- The job keeps its place in its line.
local function putBack(q, id, job)
  countIdle(q, job, 1)
  store(q, 'j' .. id, job)
  schedule(q, id, job.readyAt)
end

-- Doubles with each attempt. Up to a quarter is added, so that jobs which failed together do not return together.
local function backoff(policy, attempts)
  local wait = policy.backoff * 2 ^ math.min(attempts - 1, 40) * (1 + nextFence() * 97 % 256 / 1024)
  return math.floor(math.min(wait, math.max(policy.maxBackoff, policy.backoff)))
end

-- Ends a lease whose job is to come back or be buried, with this many attempts counted. Returns the job.
local function takeBack(q, id, lease, attempts)
  local job = jobOf(q, id, lease)
  if job.value then write(q.jobs, id, job.value) end
  job.value, job.attempts = nil, attempts
  endLease(q, id, lease)
  return job
end

-- Ends a failed attempt by the policy of the take, wherever it is ended from. `wait` replaces the back-off.
-- Returns the job, and whether it is dead.
local function fail(q, id, lease, reason, wait, isHopeless)
  local policy, job = paramsOf(lease.params), takeBack(q, id, lease, lease.attempt)
  job.deferredSince = nil
  -- A crash takes every job of its process along. Retried together, they would all end as dead letters.
  job.crashes = reason == CRASHED and (job.crashes or 0) + 1 or nil
  local isSuspect = job.crashes and (job.crashes >= SUSPECT_AFTER or job.attempts + 1 == policy.maxAttempts)
  job.error, job.failedAt, job.failingSince = reason, now, job.failingSince or now
  local isDead = isHopeless or job.attempts >= (policy.maxAttempts or NEVER)
    or now - job.failingSince >= (policy.retryFor or NEVER)
  if isDead then
    bury(q, id, job, reason)
  else
    job.readyAt = isSuspect and SUSPECT or now + (wait or backoff(policy, job.attempts))
    putBack(q, id, job)
  end
  return job, isDead
end

local function firstScore(key, from)
  return tonumber(call('ZRANGEBYSCORE', key, from or '-inf', '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]) or NEVER
end

-- Frees the jobs of consumers that stopped renewing. Renewals leave `taken` alone, so a live take is moved on here.
-- A script call looks at a few hundred leases or moves a megabyte of list values, and leaves the rest due for the next.
local recoverBudget, BYTES_PER_LEASE = 200, 5000
local function recover(q)
  if q.recoverAt > now or recoverBudget <= 0 then return end
  for _, token in ipairs(call('ZRANGEBYSCORE', q.taken, '-inf', now, 'LIMIT', 0, 50)) do
    local held, deadline = leasesOf(q, token), NEVER
    for _, lease in ipairs(held) do
      if lease.deadline > now or recoverBudget <= 0 then
        deadline = math.min(deadline, lease.deadline)
      else
        local job, isDead = fail(q, lease.id, lease, CRASHED, 0)
        recoverBudget = recoverBudget - 1 - (lease.fingerprint == LISTED and job.bytes / BYTES_PER_LEASE or 0)
        local field = job.label and q.kind .. ':' .. job.label or q.id
        log(q.kind .. '.recover', field, isDead and 'dead' or 'recovered', lease.fence, lease.attempt)
      end
    end
    if deadline < NEVER then watchTake(q, token, deadline) end
    recoverBudget = recoverBudget - #held / 4
    if recoverBudget <= 0 then break end
  end
  q.recoverAt = firstScore(q.taken)
end

-- Leases a stored job and adds it to the reply. Returns the cost of its values, and the fence. Only the lease counts
-- this attempt until it has failed.
local function start(q, out, id, job, token, params)
  countIdle(q, job, -1)
  if job.open then
    job.open = nil
    store(q, 'j' .. id, job)
  end
  wakeLine(q, job)
  local lease, fence = grant(token, params, job.attempts + 1, job.key and IN_LINE or ALONE)
  write(leases, q.leasePrefix .. id, lease)
  return describe(q, out, id, fence, job.attempts + 1, job), fence
end

-- Extends the leases that a take still holds by params.lease, and returns them.
local function extendTake(q, token, params)
  local held = leasesOf(q, token)
  for _, lease in ipairs(held) do
    lease.deadline = math.max(lease.deadline, now + params.lease)
    write(leases, lease.field, encodeLease(lease))
  end
  return held
end

-- If the take was made before and its reply lost, extends its leases and returns its jobs again.
local function repeatTake(q, token, params)
  local held, out = extendTake(q, token, params), { places = {} }
  for _, lease in ipairs(held) do describe(q, out, lease.id, lease.fence, lease.attempt, jobOf(q, lease.id, lease)) end
  return #held > 0 and withValues(q, out)
end

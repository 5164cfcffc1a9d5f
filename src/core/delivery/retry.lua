-- What becomes of a job whose lease ends without success.
-- @needs delivery/takes engine/log

local CRASHED = 'Its lease ran out: the handler crashed or lost its link.'
local SUSPECT_AFTER = 3 -- crashes in a row

-- A queue may log 1,000 events of repeated attempts a day. Beyond that they are only counted, or a backlog that keeps
-- failing would push all other history out of the log. A job's first attempt and its end are always logged.
local function mayLogRetry(q, outcome)
  local to = math.max(q.retriesLoggedTo, now - 86400000) + 86400
  if to <= now then q.retriesLoggedTo = to elseif outcome == 'failed' then failed = failed + 1 end
  return to <= now
end

-- The job keeps its place in its line.
local function putBack(q, id, job)
  countIdle(q, job, 1)
  store(q, 'j' .. id, job)
  schedule(q, id, job.isSuspect and SUSPECT or job.readyAt)
end

-- Doubles with each attempt. Up to a quarter is added, so that jobs which failed together do not return together.
local function backoff(policy, attempts)
  local wait = policy.backoff * 2 ^ math.min(attempts - 1, 40) * (1 + nextFence() * 97 % 256 / 1024)
  return math.floor(math.min(wait, math.max(policy.maxBackoff, policy.backoff)))
end

-- Ends a lease whose job is to come back or be buried, with this many attempts counted. Returns the job.
local function takeBack(q, id, lease, attempts)
  local job = jobOf(q, id, lease)
  if job.value then storeValue(q, id, job.value) end
  job.value, job.isSuspect, job.attempts = nil, nil, attempts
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
    job.isSuspect, job.readyAt = isSuspect or nil, now + (wait or backoff(policy, job.attempts))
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
        local job, isDead = fail(q, lease.id, lease, CRASHED, 0, paramsOf(lease.params).hold)
        recoverBudget = recoverBudget - 1 - (lease.flags == HAS_JOB and 0 or job.bytes / BYTES_PER_LEASE)
        local field = job.label and q.kind .. ':' .. job.label or q.id
        if isDead or lease.attempt == 1 or mayLogRetry(q, 'failed') then
          log(q.kind .. '.recover', field, isDead and 'dead' or 'recovered', lease.fence, lease.attempt)
        end
      end
    end
    if deadline < NEVER then watchTake(q, token, deadline) end
    recoverBudget = recoverBudget - #held / 4
    if recoverBudget <= 0 then break end
  end
  q.recoverAt = firstScore(q.taken)
end

-- A take is the jobs that one call has leased, all under its token.
-- @needs delivery/jobs delivery/describe lease/lease

local function watchTake(q, token, deadline)
  allowWrites()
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
  allowWrites()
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
  if lease.flags == HAS_JOB then return fetch(q, 'j' .. id) end
  local values, number = fetch(q, 'v' .. lease.token), string.match(id, '%d+$')
  local value = values and values[tonumber(number)] or read(q.jobs, 'v' .. lease.token .. number)
  return { parts = id, count = 1, bytes = #value, value = value }
end

local function endLease(q, id, lease)
  write(leases, q.leasePrefix .. id, false)
  shrinkTake(q, lease.token, 1)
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
  local lease, fence = grant(token, params, job.attempts + 1, '', HAS_JOB)
  write(leases, q.leasePrefix .. id, lease)
  return describe(q, out, id, fence, job.attempts + 1, job), fence
end

-- Extends the leases that a take still holds by params.lease, and returns them.
local function extendTake(q, token, params)
  local held = leasesOf(q, token)
  for _, lease in ipairs(held) do write(leases, lease.field, encodeLease(extend(lease, params.lease))) end
  return held
end

-- If the take was made before and its reply lost, extends its leases and returns its jobs again.
local function repeatTake(q, token, params)
  local held, out = extendTake(q, token, params), { places = {} }
  for _, lease in ipairs(held) do describe(q, out, lease.id, lease.fence, lease.attempt, jobOf(q, lease.id, lease)) end
  return #held > 0 and withValues(q, out)
end

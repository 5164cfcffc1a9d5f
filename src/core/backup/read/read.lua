-- What a backup cannot read with plain commands. It changes nothing. queue.ts and list.ts read the details.
-- @needs delivery/takes sweep/state

-- What one call may still spend, in bytes that Lua reads. A call to Redis counts as CALL.
local budget, CALL = 1048576, 1500

local function define(name, look)
  operations['backup.' .. name] = function(_, _, params)
    logged = false
    return 'found', math.max(lastFence, micros), 0, look(params, params.queue and openQueue(params))
  end
end

define('partition', function()
  local state = loadSweepState()
  return { state.maxAge or 0, state.maxBytes or 0 }
end)

define('queue', function(_, q) return { q.quiet, q.maxWait, q.maxItems } end)

local function show(q, jobs, id, job)
  budget = budget - 6 * CALL - 4 * #job.parts
  jobs[#jobs + 1] =
    { cjson.encode(job), read(leases, q.leasePrefix .. id) and 1 or 0, job.failedAt and call('ZSCORE', q.dead, id) or false }
end

-- Shows a line's jobs from `id` on, but none that was added after `since`. Notes in `lines` where it had to stop.
local function follow(q, jobs, lines, field, id, since)
  while id do
    local job = fetch(q, 'j' .. id)
    if (job.firstAt or 0) > since then return end
    show(q, jobs, id, job)
    if job.next and budget <= 0 then return table.insert(lines, { field, id, job.next }) end
    id = job.next
  end
end

-- Params: cursor, since, onlyMoved. Detail: { jobs, unfinished lines, cursor }.
define('jobs', function(params, q)
  local jobs, lines, cursor = {}, {}, params.cursor
  repeat
    local page = call('HSCAN', q.jobs.key, cursor, 'COUNT', q.bytes < budget and not q.list and 50 or 2)
    cursor, budget = page[1], budget - CALL
    for i = 1, #page[2], 2 do
      local field, stored = page[2][i], page[2][i + 1]
      local id = string.match(field, '^j(.*)')
      budget = budget - #stored - (id and CALL or 0)
      if id then
        local job = fetch(q, field, stored)
        local hasMoved = math.max(job.readyAt or 0, job.failedAt or 0) >= params.since and (job.firstAt or 0) <= params.since
        local isInNoLine = not job.key or job.failedAt and call('ZSCORE', q.dead, id)
        if params.onlyMoved and hasMoved or not params.onlyMoved and isInNoLine then show(q, jobs, id, job) end
      elseif not params.onlyMoved and string.sub(field, 1, #q.linePrefix) == q.linePrefix then
        follow(q, jobs, lines, field, fetch(q, field, stored).head, params.since)
      end
    end
  until cursor == '0' or budget <= 0
  return { jobs, lines, cursor }
end)

-- Goes on with an unfinished line, or starts it again if its last job has left it. Params: line, since.
define('line', function(params, q)
  local jobs, lines, field, lastId, nextId = {}, {}, unpack(params.line)
  local last, line = fetch(q, 'j' .. lastId), fetch(q, field)
  follow(q, jobs, lines, field, last and last.next == nextId and nextId or line and line.head, params.since)
  return { jobs, lines }
end)

-- { the ids and values that these takes have leased from the list, the tokens that are left }
local function leasedValues(q, tokens)
  local found = {}
  while #tokens > 0 and budget > 0 do
    for _, lease in ipairs(leasesOf(q, table.remove(tokens))) do
      local value = lease.flags ~= HAS_JOB and jobOf(q, lease.id, lease).value
      if value then found[#found + 1], budget = { lease.id, value }, budget - #value - CALL end
    end
    budget = budget - 4 * CALL
  end
  return { found, tokens }
end

define('takes', function(params, q) return leasedValues(q, params.tokens) end)

-- Params: from, least (so many values whatever they cost). Nothing tells a value's size before it is read, so few are
-- read at a time, and Redis walks the list for each.
-- Detail: { values, with params.isFirst or at the end the leased values, at the end { those that arrived, the last fence } }.
define('list', function(params, q)
  local values, at, length, size = {}, params.from, call('LLEN', q.list), 8192
  while at < length and (budget > 0 or #values < params.least) do
    for _, value in ipairs(call('LRANGE', q.list, at, size < 1024 and at + 3 or at)) do
      values[#values + 1], at, size, budget = value, at + 1, #value, budget - #value - 500
    end
    budget = budget - CALL - 4 * math.min(at, length - at) * math.min((size + 8) / 8192, 1)
  end
  if at < length and not params.isFirst then return { values } end
  budget = 1048576
  local leased = leasedValues(q, call('ZRANGE', q.taken, 0, -1))
  return { values, leased, at >= length and { call('LRANGE', q.arrived, 0, -1), lastFence } or nil }
end)

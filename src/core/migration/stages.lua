-- Runs a migration a little at a time. Its progress is stored in the partition, so any client can go on with it.
-- @needs engine/room engine/given-names
-- @keys queues

-- The next page of a scan, and whether it is the last.
local function nextPage(progress, command, key, ...)
  local page = call(command, key, progress.cursor or '0', ...)
  progress.cursor = page[1]
  return page[2], page[1] == '0'
end

-- A stage that runs convert(progress, the queue's keys…) to its end for each queue. Only the client builds those keys,
-- so the stage returns the queue that it needs them for.
local function forEachQueue(convert)
  return function(progress, params)
    local queues = progress.queues or {}
    if #queues == 0 then
      if progress.queueCursor == '0' then return true end
      progress.queueCursor, queues = unpack(call('SSCAN', QUEUES, progress.queueCursor or '0', 'COUNT', 20))
    elseif params.queue == queues[#queues] and convert(progress, touchedKeys()) then
      queues[#queues], progress.cursor, progress.total = nil, nil, nil
    end
    progress.queues = queues
    return false, queues[#queues]
  end
end

-- A scan's cursor means nothing to a server that was restarted or promoted.
local function serverId()
  local info = redis.pcall('INFO', 'server')
  return type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
end

-- Params: force (start although older clients are working), queue (the one whose keys are given).
-- Outcomes, never logged: done, busy, more (detail: the queue whose keys the next call needs).
local function defineMigration(migration)
  operations['migrate'] = function(_, _, params)
    logged = false
    local stored = read(leases, 'migration')
    local progress = stored and cmsgpack.unpack(stored)
    if storedFormat ~= FORMAT .. ' migrating' then
      if not (storedFormat and migration.isFor(storedFormat)) then return 'done' end
      if not params.force and migration.hasRunningWork() then return 'busy' end
      migration.start()
      progress, leases.changes[FORMAT_FIELD] = { startedAt = now, stage = 1 }, FORMAT .. ' migrating'
    end
    allowWrites()
    local server = serverId()
    local function begin(stage) progress = { startedAt = progress.startedAt, stage = stage, server = server } end
    if progress.server ~= server then begin(progress.stage) end

    local isDone, queue = migration.stages[progress.stage](progress, params)
    if isDone then begin(progress.stage + 1) end
    if progress.stage > #migration.stages then
      leases.changes.migration, leases.changes[FORMAT_FIELD] = false, FORMAT
      return 'done'
    end
    leases.changes.migration = cmsgpack.pack(progress)
    return 'more', 0, 0, queue
  end
end

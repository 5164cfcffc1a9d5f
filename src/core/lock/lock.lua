-- A lock's field holds its holders' leases, and one entry with fence 0 for each client that has waiters: its token is
-- the client's inbox, and its deadline says how long the client counts as alive. The field exists while the queue
-- is not empty, so a lock without a field is free, and needs no look at the queue.
local CLIENT_LIFE = 1500 -- three polls
local MAX_PRUNED = 500 -- in one call
local HEARS = 1 -- on a client's entry: it is subscribed, so a wake-up that nobody hears proves it dead

local opened

-- Counts a holder in (1) or out (-1), so that no operation has to walk through up to a thousand of them.
local function tally(lock, holder, change)
  lock.byToken[holder.token] = change > 0 and holder or nil
  if holder.deadline > now then
    local limit = paramsOf(holder.params).limit
    lock.running[limit] = (lock.running[limit] or 0) + change
  else
    lock.crashed = lock.crashed + change
  end
end

local function addHolder(lock, holder)
  lock.holders[#lock.holders + 1] = holder
  tally(lock, holder, 1)
end

local function holds(lock, holder)
  return lock.byToken[holder.token] == holder
end

local function freePlaces(lock, limit)
  local running = 0
  for theirLimit, holders in pairs(lock.running) do
    if holders > 0 then running, limit = running + holders, math.min(limit, theirLimit) end
  end
  return limit - running
end

-- Wakes the waiters whose turn it is, and drops dead ones on the way. Returns whether anyone is still queued.
local function serveQueue(key, lock)
  local limit = 0
  for _, client in pairs(lock.clients) do
    limit = math.max(limit, client.attempt)
  end
  local from, to = queueRange(key)
  local free, pruned = freePlaces(lock, limit), 0
  while free > 0 and pruned < MAX_PRUNED do
    local members = call('ZRANGEBYLEX', WAITERS, from, to, 'LIMIT', 0, pruned > 0 and math.max(free, 50) or free)
    if #members == 0 then break end
    for _, member in ipairs(members) do
      local turn, token, inbox = unpacked('>dc16c16', member, #key + 3)
      local client = lock.clients[inbox]
      -- A place ahead of its client's first waiter was left by a call that has ended.
      local alive = client and client.deadline > now and turn >= (client.firstTurn or 0)
      if alive and wake(token, inbox) == 0 and client.flags == HEARS then alive, client.deadline = false, 0 end
      if alive then
        free = free - 1
        if free == 0 then return true end
      else
        hasRoom()
        pruned = pruned + call('ZREM', WAITERS, member)
      end
      from = '(' .. member
    end
  end
  return call('ZLEXCOUNT', WAITERS, queueRange(key)) > 0
end

local function closeLocks()
  for key, lock in pairs(opened) do
    local entries = {}
    for _, holder in ipairs(lock.holders) do
      if holds(lock, holder) then entries[#entries + 1] = encodeLease(holder) end
    end
    if next(lock.clients) and serveQueue(key, lock) then
      local keptDead = false -- one is enough to remember that there is a queue
      for _, client in pairs(lock.clients) do
        if client.deadline > now or not keptDead then entries[#entries + 1] = encodeLease(client) end
        keptDead = keptDead or client.deadline <= now
      end
    end
    local packed = #entries > 0 and table.concat(entries)
    if packed ~= lock.stored then write(leases, key, packed) end
  end
end

-- Decodes a contended lock once for the whole batch. `holders` keeps their order, and those that have since let go.
-- `running` counts them by their limit.
local function openLock(key, stored)
  if not opened then opened, atCommit[#atCommit + 1] = {}, closeLocks end
  if not opened[key] then
    local lock, at = { stored = stored, holders = {}, byToken = {}, running = {}, crashed = 0, clients = {} }, 1
    while at <= #stored do
      local entry
      entry, at = decodeLease(stored, at)
      if entry.fence > 0 then addHolder(lock, entry) else lock.clients[entry.token] = entry end
    end
    opened[key] = lock
  end
  return opened[key]
end

local function placeOf(key, turn, token, inbox)
  return queuePrefix(key) .. pack('>dc16c16', turn, token, inbox)
end

local function waitersAhead(key, lock, place)
  for _, client in pairs(lock.clients) do
    if client.deadline > now then
      local from, to = queueRange(key)
      return call('ZLEXCOUNT', WAITERS, from, place and '(' .. place or to)
    end
  end
  return 0
end

-- Params: lease, limit. A caller that will wait adds inbox, hears, and first if it is its client's oldest waiter on the
-- key; its payload is the turn it was given, which keeps its place even if it was dropped as dead.
-- Outcomes: claimed, recovered, busy, queued (detail: the turn).
operations['lock.claim'] = function(key, token, params, turn)
  local stored = read(leases, key)
  if not stored then
    if not hasRoom() then return 'full' end
    local lease, fence = grant(token, params, 1, '')
    write(leases, key, lease)
    return 'claimed', fence
  end

  local lock = openLock(key, stored)
  local own = lock.byToken[token]
  if own then
    tally(lock, own, -1)
    logged, own.deadline = false, math.max(own.deadline, now + params.lease)
    tally(lock, own, 1)
    return 'claimed', own.fence
  end

  local place = turn and placeOf(key, tonumber(turn), token, params.inbox)
  local free = freePlaces(lock, params.limit)
  if free > 0 and waitersAhead(key, lock, place) < free then
    if not hasRoom() then return 'full' end
    if place then call('ZREM', WAITERS, place) end
    local outcome = lock.crashed > 0 and 'recovered' or 'claimed'
    if lock.crashed > 0 then
      for _, holder in pairs(lock.byToken) do
        if holder.deadline <= now then tally(lock, holder, -1) end
      end
    end
    local lease, fence = grant(token, params, 1, '')
    addHolder(lock, (decodeLease(lease)))
    return outcome, fence
  end
  if not params.inbox then return 'busy' end

  if not hasRoom() and not turn then return 'full' end
  logged, turn = not turn, tonumber(turn) or nextFence()
  call('ZADD', WAITERS, 0, placeOf(key, turn, token, params.inbox))
  local known = lock.clients[params.inbox]
  lock.clients[params.inbox] = {
    token = params.inbox, deadline = now + CLIENT_LIFE, fence = 0, attempt = params.limit,
    flags = params.hears and HEARS or 0, params = '', fingerprint = '', progress = '',
    firstTurn = params.first and turn or known and known.firstTurn,
  }
  return 'queued', 0, 0, turn
end

-- A waiter gives up. Payload: its turn.
operations['lock.leave'] = function(key, token, params, turn)
  hasRoom()
  call('ZREM', WAITERS, placeOf(key, tonumber(turn), token, params.inbox))
  local stored = read(leases, key)
  if stored then openLock(key, stored) end
  return 'busy'
end

-- Params: byHand, failed (the work threw), withdraw (the claim may never have been granted).
-- Outcomes: released, failed, lost.
operations['lock.release'] = function(key, token, params)
  local stored = read(leases, key)
  local lock = stored and openLock(key, stored)
  local holder = lock and lock.byToken[token]
  if holder then
    tally(lock, holder, -1)
    if params.byHand then leaveReceipt(key, token, 'released', holder.fence) end
    return params.failed and 'failed' or 'released', holder.fence
  end
  local repeated = params.byHand and hasReceipt(key, token, 'released')
  logged = not (repeated or resent or params.withdraw)
  return repeated and 'released' or 'lost'
end

-- Outcomes: freed, changed, absent.
operations['lock.reset'] = withReceipt(function(key, _, params)
  local stored = read(leases, key)
  local lock = stored and openLock(key, stored)
  local holders = lock and lock.byToken or {}
  for _, holder in pairs(holders) do
    if isAsSeen(params, holder.fence, stateOf(holder)) then
      tally(lock, holder, -1)
      return 'freed', holder.fence
    end
  end
  logged = next(holders) ~= nil
  return logged and 'changed' or 'absent'
end)

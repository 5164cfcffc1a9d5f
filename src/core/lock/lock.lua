-- Locks that are taken already, or have several holders or waiters. everyday.lua has the others.
-- @everyday lock/everyday
-- @needs engine/room engine/given-names lease/lease lease/waiters lease/reset
local CLIENT_LIFE = 1500 -- three polls
local MAX_PRUNED = 500 -- in one call

local openLocks = {} -- by key; their fields are out of date until the batch ends
rare.openLocks, rare.hasRoom, rare.leaveReceipt = openLocks, hasRoom, leaveReceipt

-- Counts a holder in (1) or out (-1), so that no operation has to walk through up to a thousand of them.
local function countHolder(lock, holder, change)
  lock.byToken[holder.token] = change > 0 and holder or nil
  if holder.deadline > now then
    local limit = paramsOf(holder.params).limit
    lock.running[limit] = (lock.running[limit] or 0) + change
  else
    lock.crashed = lock.crashed + change
  end
end

-- Decodes a lock once for the whole batch. `holders` keeps their order, and those that have since let go. `running`
-- counts them by their limit.
local function openLock(key, stored)
  if not openLocks[key] then
    local holders, rest = decodeField(stored)
    local lock = { stored = stored, holders = holders, byToken = {}, running = {}, crashed = 0 }
    lock.clients = decodeClients(rest)
    for _, holder in ipairs(holders) do countHolder(lock, holder, 1) end
    openLocks[key] = lock
  end
  return openLocks[key]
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
  for _, client in pairs(lock.clients) do limit = math.max(limit, client.limit) end
  local from, to = queueRange(key)
  local free, pruned = freePlaces(lock, limit), 0
  while free > 0 and pruned < MAX_PRUNED do
    local members = call('ZRANGEBYLEX', WAITERS, from, to, 'LIMIT', 0, pruned > 0 and math.max(free, 50) or free)
    if #members == 0 then break end
    for _, member in ipairs(members) do
      local turn, token, inbox = unpacked('>dc16c16', member, #key + 3)
      local client = lock.clients[inbox]
      -- A place ahead of its client's first waiter was left by a call that has ended.
      local isAlive = client and client.aliveUntil > now and turn >= (client.firstTurn or 0)
      -- A subscribed client that does not hear its wake-up is dead.
      if isAlive and wake(token, inbox) == 0 and client.isSubscribed then isAlive, client.aliveUntil = false, 0 end
      if isAlive then
        free = free - 1
        if free == 0 then return true end
      else
        allowWrites()
        pruned = pruned + call('ZREM', WAITERS, member)
      end
      from = '(' .. member
    end
  end
  return call('ZLEXCOUNT', WAITERS, queueRange(key)) > 0
end

atEnd[#atEnd + 1] = function()
  for key, lock in pairs(openLocks) do
    local holders, rest = {}, ''
    for _, holder in ipairs(lock.holders) do
      if lock.byToken[holder.token] == holder then holders[#holders + 1] = holder end
    end
    if next(lock.clients) and serveQueue(key, lock) then
      local keptDead = false -- one is enough to remember that there is a queue
      for inbox, client in pairs(lock.clients) do
        if client.aliveUntil <= now then lock.clients[inbox], keptDead = not keptDead and client or nil, true end
      end
      rest = encodeClients(lock.clients)
    end
    local field = encodeField(holders, rest)
    if field ~= lock.stored then leases.changes[key] = field ~= '' and field end
  end
end

local function placeOf(key, turn, token, inbox)
  return queuePrefix(key) .. pack('>dc16c16', turn, token, inbox)
end

local function waitersAhead(key, lock, place)
  if not anyAlive(lock.clients, now) then return 0 end
  local from, to = queueRange(key)
  return call('ZLEXCOUNT', WAITERS, from, place and '(' .. place or to)
end

-- Params: lease, limit. A caller that will wait adds inbox, isSubscribed, and isFirst if it is its client's oldest
-- waiter on the key; its payload is the turn that it was given, which keeps its place even if it was dropped as dead.
-- Outcomes: claimed, recovered, busy, queued (detail: the turn).
operations['lock.claim'] = function(key, token, params, turn)
  local stored = read(leases, key)
  if not stored then return 'full' end
  local lock = openLock(key, stored)
  local own = lock.byToken[token]
  if own then
    countHolder(lock, own, -1)
    countHolder(lock, extend(own, params.lease), 1)
    logged = false
    return 'claimed', own.fence
  end

  local place = turn and placeOf(key, tonumber(turn), token, params.inbox)
  local free = freePlaces(lock, params.limit)
  if free > 0 and waitersAhead(key, lock, place) < free then
    if not hasRoom() then return 'full' end
    if place then call('ZREM', WAITERS, place) end
    local outcome = lock.crashed > 0 and 'recovered' or 'claimed'
    for _, holder in pairs(lock.crashed > 0 and lock.byToken or {}) do
      if holder.deadline <= now then countHolder(lock, holder, -1) end
    end
    local holder = decodeLease((grant(token, params, 1, '')))
    lock.holders[#lock.holders + 1] = holder
    countHolder(lock, holder, 1)
    return outcome, holder.fence
  end
  if not params.inbox then return 'busy' end

  if not hasRoom() and not turn then return 'full' end
  logged, turn = not turn, tonumber(turn) or nextFence()
  call('ZADD', WAITERS, 0, placeOf(key, turn, token, params.inbox))
  local known = lock.clients[params.inbox]
  lock.clients[params.inbox] = {
    aliveUntil = now + CLIENT_LIFE, limit = params.limit, isSubscribed = params.isSubscribed,
    firstTurn = params.isFirst and turn or known and known.firstTurn,
  }
  return 'queued', 0, 0, turn
end

-- Params: byHand, failed (the work threw), withdraw (the claim may never have been granted).
-- Outcomes: released, failed, lost.
operations['lock.release'] = function(key, token, params)
  local stored = read(leases, key)
  local lock = stored and openLock(key, stored)
  local holder = lock and lock.byToken[token]
  if holder then
    countHolder(lock, holder, -1)
    if params.byHand then leaveReceipt(key, token, 'released', holder.fence) end
    return params.failed and 'failed' or 'released', holder.fence
  end
  local isRepeat = params.byHand and hasReceipt(key, token, 'released')
  logged = not (isRepeat or resent or params.withdraw)
  return isRepeat and 'released' or 'lost'
end

-- A waiter gives up. Payload: its turn.
operations['lock.leave'] = function(key, token, params, turn)
  allowWrites()
  call('ZREM', WAITERS, placeOf(key, tonumber(turn), token, params.inbox))
  local stored = read(leases, key)
  if stored then openLock(key, stored) end
  return 'busy'
end

-- Outcomes: freed, changed, absent.
operations['lock.reset'] = withReceipt(function(key, _, params)
  local stored = read(leases, key)
  local lock = stored and openLock(key, stored)
  local holders = lock and lock.byToken or {}
  for _, holder in pairs(holders) do
    if isAsSeen(params, holder.fence, stateOf(holder)) then
      countHolder(lock, holder, -1)
      return 'freed', holder.fence
    end
  end
  logged = next(holders) ~= nil
  return logged and 'changed' or 'absent'
end)

-- The one memory budget: the server's limit, less a reserve for other programs. `freeBytes` is what is left of it.
-- New work needs some left; a queue (delivery/share.lua) and the audit log (sweep/audit.lua) may each take only a part.

local memory

-- Sets freeBytes, once a batch, and returns { limit, used }. `isWritable` is what allowWrites returned.
local function measureMemory(isWritable)
  if memory then return memory end
  local info = redis.pcall('INFO', 'memory')
  info = type(info) == 'string' and info or ''
  local function bytes(name) return tonumber(string.match(info, '\n' .. name .. ':(%d+)')) or 0 end
  local limit, used = bytes('maxmemory'), bytes('used_memory') - bytes('mem_not_counted_for_evict')
  local isStrict = limit > 0 and string.find(info, 'maxmemory_policy:noeviction', 1, true)

  -- Some hosts hide their limit. It shows when they refuse a write, and is then believed for a week, or until it is passed.
  if limit == 0 then
    local seen, seenAt = unpacked('<dd', call('HGET', LEASES, 'limit') or pack('<dd', 0, 0))
    if not isWritable then seen, seenAt, leases.changes.limit = used, now, pack('<dd', used, now) end
    if now < seenAt + 7 * 86400000 and used < 1.1 * seen then limit = seen end
  end
  if limit == 0 then limit = bytes('total_system_memory') end
  if limit == 0 then limit = used + 2 ^ 32 end

  freeBytes = limit - math.min(limit / 10, 2 ^ 24) - used
  -- A server that evicts may be full of cache that would make way, and a limit that was not stated may be wrong.
  if not isStrict then freeBytes = math.max(freeBytes, limit / 8) end
  if not isWritable then freeBytes = 0 end
  memory = { limit = limit, used = used }
  return memory
end

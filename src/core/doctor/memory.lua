-- What takes the partition's memory, and how fast that of its server is going. memory.ts reads the detail.
-- @needs engine/budget sweep/state sweep/audit
-- @keys records largeValues

local function sizeOfKey(key)
  local bytes = redis.pcall('MEMORY', 'USAGE', key, 'SAMPLES', 200)
  return type(bytes) == 'table' and -1 or bytes or 0
end

operations['memory.inspect'] = function()
  logged = false
  local stored, server, audit = freeBytes, measureMemory(true), auditSize()
  local since, usedThen = unpack(loadSweepState().older or { now, server.used - audit })
  local detail = { server.limit, freeBytes, server.used - audit - usedThen, now - since, audit }
  detail[6], detail[7], detail[8], freeBytes = sizeOfKey(RECORDS), sizeOfKey(LARGE_VALUES), sizeOfKey(LEASES), stored
  return 'found', 0, 0, detail
end

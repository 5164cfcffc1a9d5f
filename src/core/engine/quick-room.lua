-- Whether everyday code may start work. It leaves every doubt to room.lua, which explains the probe. A lone operation
-- needs none: if Redis is full, it refuses that operation's first write, and so nothing else.
local mayStart = ARGV[4] ~= '' and freeBytes > 0
if mayStart and batchSize > 1 then
  mayStart = redis.pcall('HSETNX', LEASES, FORMAT_FIELD, FORMAT) == 0
  if mayStart then probePassed, hasWritten = true, true end
end

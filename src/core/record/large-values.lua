-- A large result has a field in a hash of its own, so that looking at its record stays cheap. A sorted set says when
-- the sweep may delete each. engine/large-values.ts sends the largest ahead, to be deleted unless a record names them.
-- @needs engine/room
-- @keys largeValues largeExpiry
local largeValues = openHash(LARGE_VALUES)

-- `reference` is the value of a DONE_LARGE record.
local function largeName(reference)
  return string.match(reference, ' (.*)')
end

local function keepLarge(reference, expiresAt)
  allowWrites()
  call('ZADD', LARGE_EXPIRY, expiresAt, largeName(reference))
end

-- Returns its reference.
local function storeLarge(name, value, expiresAt)
  local reference = #value .. ' ' .. name
  keepLarge(reference, expiresAt)
  largeValues.changes[name] = value
  return reference
end

local function deleteLarge(name)
  allowWrites()
  call('ZREM', LARGE_EXPIRY, name)
  largeValues.changes[name] = false
end

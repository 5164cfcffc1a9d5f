-- The partition's hashes, as the batch has left them so far. Hot code sets hash.changes[field] itself, to save a call.

local function openHash(key)
  local hash = { key = key, changes = {}, fetched = false }
  hashes[#hashes + 1] = hash
  return hash
end

-- The field's value, or false. The first read of an operation's own key fetches the keys of the whole batch.
local function read(hash, field)
  local value = hash.changes[field]
  if value ~= nil then return value end
  if field ~= keys[current] then return call('HGET', hash.key, field) end
  if not hash.fetched then hash.fetched = call('HMGET', hash.key, unpack(keys, 1, batchSize)) end
  return hash.fetched[current]
end

-- false deletes the field.
local function write(hash, field, value)
  hash.changes[field] = value
end

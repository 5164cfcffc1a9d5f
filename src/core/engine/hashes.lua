-- The partition's hashes, as the batch has left them so far. Each is read once a batch, and written once at its end.

leaseChanges = leaseChanges or {}
local leases = { key = LEASES, changes = leaseChanges, fetched = storedLeases, offset = 2 }
local hashes = {}
local atEnd = {} -- functions to run after the last operation, before the hashes are written

local function openHash(key)
  local hash = { key = key, changes = {}, fetched = false, offset = 0 }
  hashes[#hashes + 1] = hash
  return hash
end

-- The field's value, or false. The first read of an operation's own key fetches the keys of the whole batch.
local function read(hash, field)
  local value = hash.changes[field]
  if value ~= nil then return value end
  if field ~= keys[current] then return call('HGET', hash.key, field) end
  if not hash.fetched then hash.fetched = call('HMGET', hash.key, unpack(keys)) end
  return hash.fetched[current + hash.offset]
end

-- false deletes the field.
local function write(hash, field, value)
  hash.changes[field] = value
end

function writeHashes()
  for i = 1, #atEnd do atEnd[i]() end
  for i = 1, #hashes do
    local hash = hashes[i]
    if next(hash.changes) then hasWritten = writeChanges(hash.key, hash.changes, {}, nil, not hasWritten and LEASES) end
  end
end

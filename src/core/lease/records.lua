-- Reading and making records. record-format.lua draws one.

local records = openHash(RECORDS)
local expiring

local function indexExpiring()
  hasRoom()
  for deadline, fields in pairs(expiring) do
    call('ZADD', EXPIRY, deadline, cjson.encode(fields))
  end
end

local function remember(field, keep, kind, token, fence, attempt, fingerprint, link, value)
  if not expiring then
    expiring, atCommit[#atCommit + 1] = {}, indexExpiring
  end
  local deadline = now + keep
  local fields = expiring[deadline]
  if fields then fields[#fields + 1] = field else expiring[deadline] = { field } end
  write(records, field, pack(RECORD, kind, BARE_RECORD + #fingerprint + #link, fence, attempt, deadline, now, token,
    #fingerprint, fingerprint, #link, link) .. value)
end

-- Returns a record that has not expired: packed, then its parts, then where its value starts.
local function recall(field)
  local record = read(records, field)
  if not record then return end
  local kind, _, fence, attempt, expiresAt, endedAt, token, fingerprint, link, valueAt = unpacked(RECORD, record)
  if expiresAt > now then return record, kind, token, fence, attempt, endedAt, expiresAt, fingerprint, link, valueAt end
end

-- The name of the parcel that holds a record's value, if one does.
local function parcelOf(record)
  local kind, headerSize = unpacked('<BI2', record)
  return kind == DONE_LARGE and string.match(record, ' (.*)', headerSize + 1)
end

-- An operation by hand may be repeated from another process after its lease is gone. A receipt lets it get the same answer.
local function leaveReceipt(key, token, outcome, fence)
  remember('receipt:' .. token .. key, 600000, DONE, token, fence, 0, '', '', outcome)
end

local function hasReceipt(key, token, outcome)
  local record, _, _, fence, _, _, _, _, _, valueAt = recall('receipt:' .. token .. key)
  return record and string.sub(record, valueAt) == outcome, fence
end

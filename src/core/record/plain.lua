-- Records that belong to no run, and only keep a text until a deadline.
-- @needs record/format

local function plainRecord(text, expiresAt, fence)
  return encodeRecord(DONE, expiresAt, fence or 0, 0, 0, now, '', '', text)
end

-- Returns what plainRecord takes, or nothing.
local function textIn(record)
  local kind, expiresAt, fence, _, _, _, _, _, valueAt = decodeRecord(record)
  if kind then return string.sub(record, valueAt), expiresAt, fence end
end

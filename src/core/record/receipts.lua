-- An operation by hand may be repeated from another process after its lease is gone. A receipt gets it the same answer.
-- @needs record/records record/plain

local function leaveReceipt(key, token, outcome, fence)
  records.changes['receipt:' .. token .. key] = plainRecord(outcome, now + 600000, fence)
end

local function hasReceipt(key, token, outcome)
  local text, _, fence = textIn(read(records, 'receipt:' .. token .. key))
  return text == outcome, fence
end

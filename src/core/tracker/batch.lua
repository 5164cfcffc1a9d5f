-- What everyday.lua shares with the functions.
-- @needs engine/given-names

-- If none of the batch's keys exists, one command shows it. That holds until an operation completes an item.
local mayExist = call('EXISTS', unpack(KEYS, givenNames[2])) > 0

-- The record of an `add` begins with what its value holds: {"timestamp":…,"parentExecution":… up to params.valueEnd.
-- Sending the record alone saves Lua two long strings for each item.
local lastFields, lastValue
local function valueOfAdd(record, params)
  local fields = string.sub(record, #'{"timestamp":' + 1, params.valueEnd)
  if fields ~= lastFields then lastFields, lastValue = fields, '{"status":"in_progress","startedAt":' .. fields .. '}' end
  return lastValue
end

-- Returns `detail`, with the reason if publishing failed.
local function publish(params, message, detail)
  local sent = redis.pcall('PUBLISH', params.channel, message)
  if sent == 0 or type(sent) ~= 'table' then return detail end
  detail = detail or {}
  return { detail[1] or '', detail[2] or -2, detail[3] or 0, sent.err }
end

-- Adding an item. The other operations are in changes.lua.
-- @needs tracker/define
-- @rare tracker/changes

-- The record of an `add` begins with what its value holds: {"timestamp":…,"parentExecution":… up to params.valueEnd.
-- Sending the record alone saves Lua two long strings for each item.
local lastFields, lastValue
local function valueOfAdd(record, params)
  local fields = string.sub(record, #'{"timestamp":' + 1, params.valueEnd)
  if fields ~= lastFields then lastFields, lastValue = fields, '{"status":"in_progress","startedAt":' .. fields .. '}' end
  return lastValue
end

-- If none of the batch's keys exists, one command shows it. That holds until an operation completes an item.
local mayBeCompleted

define('track.add', function(key, completed, params, record)
  if mayBeCompleted == nil then mayBeCompleted = batchSize == 1 or call('EXISTS', unpack(KEYS, givenNames[2])) > 0 end
  if params.detail.keySuffix == 'completed' then
    mayBeCompleted = true
  elseif mayBeCompleted and not params.alone and call('EXISTS', completed) == 1 then
    return '='
  end
  if not hasRoom() then return call('EXISTS', key) == 1 and '-' end
  return call('SET', key, valueOfAdd(record, params), 'NX', 'EX', params.ttl) and '+' or '-'
end, function(letter, key, completed, params)
  if letter == '+' then return 'added' end
  if letter == '=' then return 'duplicate', look(completed) end
  return params.detail.keySuffix == 'completed' and 'duplicate' or 'running', look(key)
end)

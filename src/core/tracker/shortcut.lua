-- The record of an `add` begins with what its value holds: {"timestamp":…,"parentExecution":… up to params.valueEnd.
-- Sending the record alone saves Lua two long strings an operation.
local lastFields, lastValue
local function valueOfAdd(record, params)
  local fields = sub(record, #'{"timestamp":' + 1, params.valueEnd)
  if fields ~= lastFields then lastFields, lastValue = fields, '{"status":"in_progress","startedAt":' .. fields .. '}' end
  return lastValue
end

-- The everyday batch: adds of items never seen. See Fragment in program.ts.
repeat
  local onlyAdds = distinct and not resent and tonumber(sub(heads[3], 2)) > highest
  for _, params in ipairs(paramsList) do
    onlyAdds = onlyAdds and params.action == 'track.add' and not params.alone and params.detail.keySuffix ~= 'completed'
  end
  if not onlyAdds or call('EXISTS', unpack(KEYS, 5)) > 0 then break end -- all but the program's own four
  if redis.pcall('HSETNX', LEASES, STATE, firstState) ~= 0 then break end -- see hasRoom

  local own, tokens, pcall = {}, {}, redis.pcall
  for i = 1, count do
    local paramsAt, record = heads[3 * i - 2], ARGV[4 + heads[3 * i - 1]]
    local params, flags = paramsList[paramsAt], 1
    call('SET', sub(keys[i], 7), valueOfAdd(record, params), 'EX', params.ttl)
    local sent = pcall('PUBLISH', params.channel, record)
    if sent ~= 0 and type(sent) == 'table' then
      flags, reply[#reply + 1] = flags + HAS_DETAIL, { '', -2, 0, sent.err }
    end
    tokens[i], own[2 * i - 1] = heads[3 * i], paramsAt + FLAGS * flags
    own[2 * i] = 0
  end
  saveReceipts(table.concat(tokens, '+') .. '+', tonumber(sub(tokens[count], 2)))
  results, outcomes, events, hasWritten = own, 'added', events + count, true
until true

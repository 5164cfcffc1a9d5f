-- The record of an `add` begins with what its value holds: {"timestamp":…,"parentExecution":… up to terms.valueEnd.
-- Sending the record alone saves Lua two long strings a step.
local lastFields, lastValue
local function valueOfAdd(record, terms)
  local fields = sub(record, #'{"timestamp":' + 1, terms.valueEnd)
  if fields ~= lastFields then lastFields, lastValue = fields, '{"status":"in_progress","startedAt":' .. fields .. '}' end
  return lastValue
end

-- The everyday batch: adds of items never seen. See Fragment in program.ts.
repeat
  local onlyAdds = distinct and not resent and tonumber(sub(heads[3], 2)) > highest
  for _, terms in ipairs(termsList) do
    onlyAdds = onlyAdds and terms.action == 'track.add' and not terms.alone and terms.detail.keySuffix ~= 'completed'
  end
  if not onlyAdds or call('EXISTS', unpack(KEYS, 5)) > 0 then break end -- all but the program's own four
  if redis.pcall('HSETNX', LEASES, STATE, firstState) ~= 0 then break end -- see hasRoom

  local own, tokens, pcall = {}, {}, redis.pcall
  for i = 1, count do
    local termsAt, record = heads[3 * i - 2], ARGV[4 + heads[3 * i - 1]]
    local terms, flags = termsList[termsAt], 1
    call('SET', sub(keys[i], 7), valueOfAdd(record, terms), 'EX', terms.ttl)
    local sent = pcall('PUBLISH', terms.channel, record)
    if sent ~= 0 and type(sent) == 'table' then
      flags, reply[#reply + 1] = flags + HAS_DETAIL, { '', -2, 0, sent.err }
    end
    tokens[i], own[2 * i - 1] = heads[3 * i], termsAt + FLAGS * flags
    own[2 * i] = 0
  end
  saveReceipts(table.concat(tokens, '+') .. '+', tonumber(sub(tokens[count], 2)))
  results, outcomes, events, hasWritten = own, 'added', events + count, true
until true

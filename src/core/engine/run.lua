-- Runs the operations one by one, then writes the hashes that they changed.

local words, wordIndex, counts, replySize = {}, {}, {}, #reply
results = {}

local function indexOf(outcome)
  local index = #words + 1
  words[index], wordIndex[outcome], counts[index] = outcome, index, 0
  return index
end

for i = 1, count do
  local paramsAt, payloadAt = heads[3 * i - 2], heads[3 * i - 1]
  local params = paramsList[paramsAt]
  current, logged = i, true
  local ok, outcome, fence, tally, detail = true, 'late'
  if isLate and params.lease then
    logged = false
  else
    ok, outcome, fence, tally, detail =
      pcall(operations[params.operation or params.action], keys[i], heads[3 * i], params, payloadAt > 0 and ARGV[4 + payloadAt] or nil)
  end
  if not ok then
    if fatal then return fatal end
    outcome, detail, logged = 'error', type(outcome) == 'table' and outcome.err or tostring(outcome), false
  end

  local flags = wordIndex[outcome] or indexOf(outcome)
  if logged and outcome ~= 'full' then
    counts[flags] = counts[flags] + 1
    -- One event can stand for many values. The first of them is counted below.
    if params.countsValues and outcome == 'completed' then ran = ran + (tally or 1) - 1 end
  else
    flags = flags + UNLOGGED
  end
  if detail then
    flags, replySize = flags + HAS_DETAIL, replySize + 1
    reply[replySize] = detail
  end
  results[2 * i - 1] = paramsAt + FLAGS * flags + TALLY * (tally or 0)
  results[2 * i] = fence or 0
end
current = 0

for i = 1, #atCommit do atCommit[i]() end

if extraEvents then
  for _, event in ipairs(extraEvents) do
    local index = wordIndex[event[3]] or indexOf(event[3])
    counts[index] = counts[index] + 1
  end
end
outcomes = table.concat(words, ' ') .. (extraEvents and '\n' .. cjson.encode(extraEvents) or '')

for index, outcome in ipairs(words) do
  local times = counts[index]
  events = events + times
  if outcome == 'completed' or outcome == 'released' then
    ran = ran + times
  elseif outcome == 'duplicate' or outcome == 'running' or outcome == 'busy' or outcome == 'skipped' then
    stopped = stopped + times
  elseif outcome == 'failed' or outcome == 'recovered' or outcome == 'dead' then
    failed = failed + times
  end
end

for i = 1, #hashes do
  local hash, sets, setSize, deletes, deleteSize = hashes[i], {}, 0, {}, 0
  for field, value in pairs(hash.changed) do
    if value then
      sets[setSize + 1] = field
      sets[setSize + 2] = value
      setSize = setSize + 2
    else
      deleteSize = deleteSize + 1
      deletes[deleteSize] = field
    end
  end
  for from = 1, deleteSize, 4000 do -- unpack has a limit
    call('HDEL', hash.key, unpack(deletes, from, math.min(from + 3999, deleteSize)))
    hasWritten = true
  end
  if hash == leases then
    leaseWrites = sets
  elseif setSize > 0 then
    if not hasWritten then hasRoom() end
    for from = 1, setSize, 4000 do
      call('HSET', hash.key, unpack(sets, from, math.min(from + 3999, setSize)))
    end
  end
end

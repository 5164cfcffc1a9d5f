-- Every script has this shape; scripts/lua.js fills it in. It decides a batch of operations in order. Each gets
--
--   outcome       a word, logged as it is. "full", "error", "late" and "outdated" are the engine's.
--   fence, count  optional, and logged. The count is of attempts, or with params.countsValues of values.
--   detail        optional: any reply value, which is not logged.
--
-- Most come from   operations[name] = function(key, token, params, payload)   which returns those four. But Lua builds
-- every function anew on each call of a script, which takes as long as deciding an operation. So a hot feature has an
-- everyday file, which stands in the loop as plain statements and is the only code for its commonest cases. The
-- functions are set up when it first leaves a case undecided.
--
-- Redis keeps the writes of a script that fails, so an operation checks first and writes last.
-- @insert engine/open
local beforeClose, writeHashes -- functions that a file may define, to run after the last operation
-- @insert shared

local operations, rare -- `rare` is what the functions offer to everyday code, which must leave a case until it exists

-- A group is operations in a row that have the same params and token.
local groupAt, groupEnd, groupToken, paramsAt, payloadAt, nextPayloadAt = 8, 0, nil, nil, nil, 6
local lastOutcome, outcomeNumber, resultsSize = nil, nil, 0

while true do
  while current <= batchSize do
    if current > groupEnd then
      local size, hasPayloads
      paramsAt, size, hasPayloads, groupToken, groupAt = unpacked('BBBc16', ARGV[1], groupAt)
      groupEnd, payloadAt = current + size - 1, hasPayloads == 1 and nextPayloadAt - current
      if payloadAt then nextPayloadAt = nextPayloadAt + size end
    end
    local params, token, payload = paramsList[paramsAt], groupToken, payloadAt and ARGV[payloadAt + current] or nil
    local outcome, fence, count, detail
    local through = current -- everyday code may decide the like operations that follow in the group as well
    logged = true

    if refusesLeases and params.lease then
      outcome, logged, through = refusesLeases, false, groupEnd
    else -- luacheck: ignore 542
      -- @insert everyday
    end

    if not outcome then
      if not operations then break end
      local isDone
      isDone, outcome, fence, count, detail =
        pcall(operations[params.operation or params.action], keys[current], token, params, payload)
      if fatal then return fatal end
      if not isDone then -- It fails alone.
        outcome, detail, logged = 'error', type(outcome) == 'table' and outcome.err or tostring(outcome), false
      end
    end

    -- frame.ts draws the results.
    if outcome ~= lastOutcome then lastOutcome, outcomeNumber = outcome, numberOf(outcomes, timesLogged, outcome) end
    local code = outcomeNumber
    if logged and outcome ~= 'full' then
      timesLogged[code] = timesLogged[code] + through - current + 1
      if params.countsValues and outcome == 'completed' then ran = ran + (count or 1) - 1 end
    else
      code = code + 64
    end
    if detail then code, replySize, reply[replySize + 1] = code + 128, replySize + 1, detail end
    results[resultsSize + 1] = paramsAt + 256 * code + 65536 * (count or 0) + 2 ^ 44 * (through - current)
    results[resultsSize + 2] = fence or 0
    resultsSize, current = resultsSize + 2, through + 1
  end
  if current > batchSize then break end

  -- Then the operation that was left undecided starts over.
  operations, rare = {}, {}
  for i, text in ipairs(paramsTexts) do paramsList[i].text = text end
  -- @insert engine/hashes
  -- @insert feature
end

if beforeClose then beforeClose() end
if writeHashes then writeHashes() end
-- @insert engine/close

-- Runs the operations in order, and collects their results in the form that frame.ts draws.

local reply = { false, false, now, 0, 0, -1, 0, nil } -- then the details
local results = { 0, 0 }
local outcomes, timesLogged = { nil }, { nil }

local function numberOf(outcome)
  local number = 1
  while outcomes[number] and outcomes[number] ~= outcome do number = number + 1 end
  outcomes[number], timesLogged[number] = outcome, timesLogged[number] or 0
  return number
end

do
  local heads = { unpacked(string.rep('BBc16', batchSize), ARGV[1]) } -- params number, payload number, token
  -- No lease is granted to a caller that has given up by now, or while a newer release waits for work to end.
  local noLease = grantsUntil > 0 and (isClosing and 'outdated' or now > grantsUntil and 'late')

  -- Starts at the current operation, which has failed if there is a `failure`.
  local function runRest(failure)
    local lastParamsAt, params, operation, lastOutcome, number
    for i = current, batchSize do
      local paramsAt, payloadAt = heads[3 * i - 2], heads[3 * i - 1]
      if paramsAt ~= lastParamsAt then
        lastParamsAt, params = paramsAt, paramsList[paramsAt]
        operation = params.operation or params.action
        operation = operations[operation] or rare() and operations[operation]
      end
      current, logged = i, true
      local outcome, fence, count, detail
      if failure then
        outcome, detail, logged, failure = 'error', failure, false, nil
      elseif noLease and params.lease then
        outcome, logged = noLease, false
      else
        outcome, fence, count, detail = operation(keys[i], heads[3 * i], params, payloadAt > 0 and ARGV[5 + payloadAt] or nil)
      end

      if outcome ~= lastOutcome then lastOutcome, number = outcome, numberOf(outcome) end
      local code = number
      if logged and outcome ~= 'full' then
        timesLogged[number] = timesLogged[number] + 1
        if outcome == 'completed' and params.countsValues then ran = ran + (count or 1) - 1 end
      else
        code = code + 64
      end
      if detail then code, reply[#reply + 1] = code + 128, detail end
      results[2 * i - 1] = paramsAt + 256 * code + 65536 * (count or 0)
      results[2 * i] = fence or 0
    end
  end

  -- An operation that throws fails alone.
  local isDone, failure = pcall(runRest)
  while not isDone do
    if fatal then return fatal end
    isDone, failure = pcall(runRest, type(failure) == 'table' and failure.err or tostring(failure))
  end
  current = 0
  for i = 1, #atEnd do atEnd[i]() end
end

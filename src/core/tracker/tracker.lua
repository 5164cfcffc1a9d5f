-- Operations on the user's own keys. Each touches its item's key, and for
-- `add` and `update` then the other key of the item that it depends on, unless that is the same.
--
-- Params   detail (record.ts), ttl, valueEnd, channel, client. With `alone`, the operation is one part of a request
--          across shards: it keeps to its own key, and neither logs nor publishes.
-- Payload  the record to publish, up to its ending. For `add` it has a winner's ending; for `update` a line break and
--          the value to store follow.
-- Detail   [stored value, its milliseconds left, 1 if in_progress was cleared, why publishing failed], or none.
-- @everyday tracker/everyday
-- @needs engine/room
-- luacheck: read globals ENDINGS

local allReceipts
function rare.receiptOf(token)
  if isAllNew or not resent and tokenNumber(token) > highest then return end
  if not allReceipts then
    local pages = { storedReceipts }
    for i = 1, PAGES do pages[i + 1] = call('HGET', RECORDS, client .. i) or '' end
    allReceipts = table.concat(pages)
  end
  local at = string.find(allReceipts, token, 1, true)
  return at and string.sub(allReceipts, at + 16, at + 16)
end
rare.hasRoom = hasRoom

local function look(key)
  local value = call('GET', key)
  return value and { value, call('PTTL', key) } or nil
end

-- act(key, other key, params, value or record) makes the change, and returns a letter for what happened.
-- answer(letter, key, other key, params) changes nothing, and returns the outcome and detail. A repeat runs only this.
local function define(name, act, answer)
  operations[name] = function(_, token, params, payload)
    local letter, key, other = rare.receiptOf(token), touchedKeys()
    local isRepeat, cut = letter, name == 'track.update' and string.find(payload, '\n', 1, true)
    letter = letter or act(key, other, params, cut and string.sub(payload, cut + 1) or payload)
    if not letter then return 'full' end
    local outcome, detail = answer(letter, key, other, params)
    if not isRepeat then
      allowWrites()
      otherReceipts, newHighest = otherReceipts or {}, math.max(newHighest, tokenNumber(token))
      otherReceipts[#otherReceipts + 1] = token .. letter
    end
    logged = not (isRepeat or params.alone)
    if not logged then return outcome, 0, 0, detail end
    local startEnd = cut and cut - 1 or name == 'track.add' and #payload - #ENDINGS.added or #payload
    return outcome, 0, 0, publish(params, string.sub(payload, 1, startEnd) .. (ENDINGS[outcome] or '}'), detail)
  end
end

-- An add that everyday.lua has not made: a refusal, or a repeat.
define('track.add', function(key, completed, params)
  if not (params.alone or params.detail.keySuffix == 'completed') and call('EXISTS', completed) == 1 then return '=' end
  return call('EXISTS', key) == 1 and '-'
end, function(letter, key, completed, params)
  if letter == '+' then return 'added' end
  if letter == '=' then return 'duplicate', look(completed) end
  return params.detail.keySuffix == 'completed' and 'duplicate' or 'running', look(key)
end)

local function idOf(value)
  if type(value) == 'number' then return string.format('%.0f', value) end
  return type(value) == 'string' and value ~= '' and string.sub(value, 1, 200) or nil
end

-- Whether a stored value names a run other than the caller's. The template's values end in a stray quote.
local function isAnothers(value, caller)
  local ok, state = pcall(cjson.decode, (string.gsub(value, '}"$', '}')))
  local run = ok and type(state) == 'table' and state.parentExecution
  if type(run) == 'string' then ok, run = pcall(cjson.decode, run) end
  if not ok or type(run) ~= 'table' then return false end
  local id, workflowId = idOf(run.id or run.executionId), idOf(run.workflowId)
  if not id then return false end
  return id ~= caller.executionId or (workflowId and caller.workflowId and workflowId ~= caller.workflowId)
end

define('track.check', function(key)
  return call('EXISTS', key) == 1 and '+' or '-'
end, function(letter, key)
  if letter == '-' then return 'absent' end
  return 'found', look(key)
end)

-- "+": it is the caller's to clear. "!": another run has it. "-": there is none.
local function judgeHold(key, params)
  local value = call('GET', key)
  return not value and '-' or isAnothers(value, params.detail) and '!' or '+'
end

local function holdDetail(letter, key)
  return letter == '+' and { '', -2, 1 } or letter == '!' and look(key) or nil
end

local OUTCOME_OF_STATUS = { completed = 'completed', error = 'failed', failed = 'failed' }

define('track.update', function(key, hold, params, value)
  mayExist = true
  local letter = (params.alone or params.detail.keySuffix == 'in_progress') and '-' or judgeHold(hold, params)
  allowWrites()
  call('SET', key, value, 'EX', params.ttl)
  if letter == '+' then call('DEL', hold) end
  return letter
end, function(letter, _, hold, params)
  local outcome = OUTCOME_OF_STATUS[string.lower(params.detail.status or '')] or 'updated'
  return outcome, holdDetail(letter, hold)
end)

local function removed()
  return 'removed'
end

define('track.delete', function(key)
  allowWrites()
  if call('GET', key) then call('DEL', key) end -- GET refuses a key that is not a string, and so not a tracker's
  return '+'
end, removed)

-- The second halves of `update` and `add` across shards.
define('track.clear', function(key, _, params)
  local letter = judgeHold(key, params)
  allowWrites()
  if letter == '+' then call('DEL', key) end
  return letter
end, function(letter, key)
  return 'removed', holdDetail(letter, key)
end)

define('track.undo', function(key, _, params, record)
  allowWrites()
  if call('GET', key) == valueOfAdd(record, params) then call('DEL', key) end
  return '+'
end, removed)

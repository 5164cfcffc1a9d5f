-- Operations on the user's own keys. An operation's key is "track:" and the Redis key.
--
-- Params    detail (record.ts), ttl, valueEnd, channel, client. With `alone`, the operation is one part of a request across
--          shards: it keeps to its own key, and neither logs nor publishes.
-- Payload  the record to publish, up to its ending. For `add` it has a winner's ending; for `update` a line break and
--          the value to store follow.
-- Detail   [stored value, its milliseconds left, 1 if in_progress was cleared, why publishing failed], or none.

local newReceipts, newHighest, allReceipts = {}, highest, nil

local function receiptOf(token)
  local number = tonumber(sub(token, 2))
  if number > highest then
    if number > newHighest then newHighest = number end
    return
  end
  if not allReceipts then
    local pages = call('HMGET', RECORDS, unpack(receiptFields()))
    for i = 1, #pages do pages[i] = pages[i] or '' end
    allReceipts = table.concat(pages)
  end
  local at = find(allReceipts, token, 1, true)
  return at and sub(allReceipts, at + 16, at + 16)
end

atCommit[#atCommit + 1] = function()
  if #newReceipts == 0 then return end
  hasRoom()
  saveReceipts(table.concat(newReceipts), newHighest)
end

local function sibling(key, params, suffix)
  return sub(key, 1, #key - #params.detail.keySuffix) .. suffix
end

local function look(key)
  local value = call('GET', key)
  return value and { value, call('PTTL', key) } or nil
end

local function idOf(value)
  if type(value) == 'number' then return string.format('%.0f', value) end
  return type(value) == 'string' and value ~= '' and sub(value, 1, 200) or nil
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

local CLEARED = { '', -2, 1 }

-- act(key, params, value or record) makes the change, and returns a letter for what happened.
-- answer(letter, key, params) changes nothing, and returns the outcome and detail. A repeat runs only this.
local function define(name, act, answer)
  operations[name] = function(field, token, params, payload)
    local key, letter = sub(field, 7), receiptOf(token)
    local isRepeat, cut = letter, find(payload, '\n', 1, true)
    letter = letter or act(key, params, cut and sub(payload, cut + 1) or payload)
    if not letter then return 'full' end
    local outcome, detail = answer(letter, key, params)
    if not isRepeat then newReceipts[#newReceipts + 1] = token .. letter end
    if isRepeat or params.alone then
      logged = false
    else
      local message = payload
      if outcome ~= 'added' then
        local startEnd = cut and cut - 1 or name == 'track.add' and #payload - #ENDINGS.added
        message = (startEnd and sub(payload, 1, startEnd) or payload) .. (ENDINGS[outcome] or '}')
      end
      local sent = redis.pcall('PUBLISH', params.channel, message)
      if type(sent) == 'table' then
        detail = detail or {}
        detail = { detail[1] or '', detail[2] or -2, detail[3] or 0, sent.err }
      end
    end
    return outcome, 0, 0, detail
  end
end

define('track.check', function(key)
  return call('EXISTS', key) == 1 and '+' or '-'
end, function(letter, key)
  if letter == '-' then return 'absent' end
  return 'found', look(key)
end)

define('track.add', function(key, params, record)
  if not params.alone and call('EXISTS', sibling(key, params, 'completed')) == 1 then return '=' end
  if not hasRoom() then return call('EXISTS', key) == 1 and '-' end
  return call('SET', key, valueOfAdd(record, params), 'NX', 'EX', params.ttl) and '+' or '-'
end, function(letter, key, params)
  if letter == '+' then return 'added' end
  if letter == '=' then return 'duplicate', look(sibling(key, params, 'completed')) end
  return params.detail.keySuffix == 'completed' and 'duplicate' or 'running', look(key)
end)

-- "+": it is the caller's to clear. "!": another run has it. "-": there is none.
local function judgeHold(key, params)
  local value = call('GET', key)
  return not value and '-' or isAnothers(value, params.detail) and '!' or '+'
end

local function holdDetail(letter, key)
  return letter == '+' and CLEARED or letter == '!' and look(key) or nil
end

local OUTCOME_OF_STATUS = { completed = 'completed', error = 'failed', failed = 'failed' }

define('track.update', function(key, params, value)
  local hold = sibling(key, params, 'in_progress')
  local letter = (params.alone or hold == key) and '-' or judgeHold(hold, params)
  hasRoom()
  call('SET', key, value, 'EX', params.ttl)
  if letter == '+' then call('DEL', hold) end
  return letter
end, function(letter, key, params)
  local outcome = OUTCOME_OF_STATUS[string.lower(params.detail.status or '')] or 'updated'
  return outcome, holdDetail(letter, sibling(key, params, 'in_progress'))
end)

local function removed()
  return 'removed'
end

define('track.delete', function(key)
  hasRoom()
  if call('GET', key) then call('DEL', key) end -- GET refuses a key that is not a string, and so not a tracker's
  return '+'
end, removed)

-- The second halves of `update` and `add` across shards.
define('track.clear', function(key, params)
  local letter = judgeHold(key, params)
  hasRoom()
  if letter == '+' then call('DEL', key) end
  return letter
end, function(letter, key)
  return 'removed', holdDetail(letter, key)
end)

define('track.undo', function(key, params, record)
  hasRoom()
  if call('GET', key) == valueOfAdd(record, params) then call('DEL', key) end
  return '+'
end, removed)

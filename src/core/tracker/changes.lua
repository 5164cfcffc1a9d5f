-- Checking, updating and deleting an item.
-- @needs tracker/tracker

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
  mayBeCompleted = true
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

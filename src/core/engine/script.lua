-- Every script has this shape. It runs a batch of operations, which scripts/lua.js takes from the feature's files.
-- @insert engine/open

-- operations[name] = function(key, token, params, payload) returns
--   outcome       a word, logged as it is. "full", "error", "late" and "outdated" are the engine's.
--   fence, count  optional, and logged. The count is of attempts, or with params.countsValues of values.
--   detail        optional: any reply value, which is not logged.
-- Redis keeps the writes of a script that fails, so an operation checks first and writes last.
local operations, rareCases, rare, isSetUp = {}, {}, nil, false

-- @insert feature

-- Lua builds each function anew on every call of a script, so those for rare cases wait until one occurs. They
-- add to `operations`, and to `rareCases` what everyday code hands over to.
function rare()
  if isSetUp then return rareCases end
  isSetUp = true
  -- @insert rare
  return rareCases
end

-- @insert engine/run
-- @insert engine/close

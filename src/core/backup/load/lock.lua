-- Keeps clients out of a partition while it is restored. Its format then reads "3 restoring", which every other
-- script refuses.
-- @needs backup/load/owner engine/given-names
-- @keys records schedules queues sinks

local function setFormat(format, token)
  storedFormat, leases.changes[FORMAT_FIELD], leases.changes.restore = format, format, token
end

local function forgetTotals()
  events, eventBytes, ran, stopped, failed = 0, 0, 0, 0, 0
end

-- Takes an empty partition, or that of another restore. Params: onlyLooks. Outcomes: done, used.
operations['restore.lock'] = function(_, token, params)
  logged = false
  local isUsed = storedFormat and storedFormat ~= FORMAT or events > 0 or call('EXISTS', RECORDS, SCHEDULES, QUEUES, SINKS) > 0
  if isUsed and not restorer then return 'used' end
  if params.onlyLooks then return 'done' end
  setFormat(FORMAT .. ' restoring', token)
  forgetTotals()
  return 'done'
end

defineOwned('unlock', function(_, params)
  setFormat(FORMAT, false)
  if params.isEmptied then forgetTotals() end
end)

-- Deleting a large key would block Redis, so these empty one a little. Each returns its cursor if more is left.
local empty = {}

function empty.hash(key, params)
  local cursor, budget = params.cursor, 1048576
  repeat
    local page, fields = call('HSCAN', key, cursor, 'COUNT', params.count), {}
    for i = 1, #page[2], 2 do
      if key ~= LEASES or string.find(page[2][i], ':', 1, true) then fields[#fields + 1] = page[2][i] end
      budget = budget - 1500 - #page[2][i + 1]
    end
    if #fields > 0 then call('HDEL', key, unpack(fields)) end
    cursor, budget = page[1], budget - 1500
  until cursor == '0' or budget <= 0
  return (cursor ~= '0' or key ~= LEASES and call('EXISTS', key) == 1) and cursor
end

function empty.zset(key) return call('ZREMRANGEBYRANK', key, 0, 499) > 0 and '0' end
function empty.set(key) return #call('SPOP', key, 500) > 0 and '0' end
function empty.list(key) return call('LTRIM', key, 200, -1) and call('EXISTS', key) == 1 and '0' end

function empty.stream(key)
  local length = call('XLEN', key)
  if length > 200 then call('XTRIM', key, 'MAXLEN', length - 200) else call('DEL', key) end
  return length > 200 and '0'
end

-- Params: type; cursor and count for a hash. Touches the key. Detail: the cursor.
defineOwned('empty', function(_, params)
  allowWrites()
  return 'done', empty[params.type]((touchedKeys()), params) or nil
end)

-- Touches the list that holds restored values until all is loaded, and the user's. Outcomes: done, more.
defineOwned('hand-over', function()
  local budget, restored, list = 1048576, touchedKeys()
  allowWrites()
  while budget > 0 do
    local value = call('LINDEX', restored, 0)
    if not value then return end
    call('RPUSH', list, value) -- first, since it fails for a key of another type
    call('LTRIM', restored, 1, -1)
    budget = budget - 4000 - #value
  end
  return 'more'
end)

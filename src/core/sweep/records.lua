-- Expired records are found as Redis finds expired keys: by looking at some, and going on while enough of those have
-- expired. An index of deadlines would store every key a second time.
-- @needs sweep/urgency record/format record/large-values
-- @keys records names

-- Shares are by bytes, so that a few large results among many small ones count.
local function sweepRecords(hash, cursors, name, effort)
  local seen, expired = 0, 0
  repeat
    local page, fields = call('HSCAN', hash, cursors[name] or '0', 'COUNT', 200), {}
    for i = 1, #page[2], 2 do
      local bytes = 100 + #page[2][i] + #page[2][i + 1]
      if not peekRecord(page[2][i + 1]) then fields[#fields + 1], expired = page[2][i], expired + bytes end
      seen = seen + bytes
    end
    if #fields > 0 then call('HDEL', hash, unpack(fields)) end
    cursors[name], seen = page[1], seen + 100
  until page[1] == '0' or expired < seen / 16 or seen > 120000 * effort + expired / 2
  if expired >= seen / 3 then return BEHIND end
  return (expired >= seen / 16 or expired > 0 and freeBytes <= 0) and MORE or CLEAN
end

local function sweepLargeValues()
  local names = call('ZRANGEBYSCORE', LARGE_EXPIRY, '-inf', now, 'LIMIT', 0, 60)
  for _, name in ipairs(names) do deleteLarge(name) end
  return #names == 60 and BEHIND or CLEAN
end

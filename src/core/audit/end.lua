-- @keys audit

-- Where the partition's log ends, which the stream alone cannot say once it has been trimmed to nothing.
-- Detail: the number of events ever logged, the id of the last entry ever added, and how many entries are left.
operations['audit.end'] = function()
  logged = false
  local left, lastId = call('XLEN', AUDIT), '0-0'
  if left > 0 then
    lastId = call('XREVRANGE', AUDIT, '+', '-', 'COUNT', 1)[1][1]
  elseif call('EXISTS', AUDIT) == 1 then
    local info = call('XINFO', 'STREAM', AUDIT)
    for i = 1, #info, 2 do
      if info[i] == 'last-generated-id' then lastId = info[i + 1] end
    end
  end
  return 'seen', 0, 0, { events, lastId, left }
end

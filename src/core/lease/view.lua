-- Leases as an operator sees them. view.ts reads these.

local function viewOf(lease)
  return { stateOf(lease), lease.fence, lease.attempt, lease.deadline, lease.params, lease.progress }
end

-- Returns the leases of a field and the length of its queue.
local function viewField(field, stored)
  local views, waiting, at = {}, 0, 1
  while stored and at <= #stored do
    local lease
    lease, at = decodeLease(stored, at)
    if lease.fence > 0 then
      views[#views + 1] = viewOf(lease)
    elseif waiting == 0 and lease.deadline > now then
      waiting = call('ZLEXCOUNT', WAITERS, queueRange(field))
    end
  end
  return { field, views, waiting }
end

operations['lease.inspect'] = function(key)
  logged = false
  return 'found', 0, 0, viewField(key, read(leases, key))
end

-- One page of the lease hash. Payload: the cursor.
operations['lease.scan'] = function(_, _, params, cursor)
  logged = false
  local page, fields = call('HSCAN', LEASES, cursor, 'MATCH', params.match, 'COUNT', 500), {}
  for i = 1, #page[2], 2 do
    fields[#fields + 1] = viewField(page[2][i], page[2][i + 1])
  end
  return 'found', 0, 0, { page[1], fields }
end

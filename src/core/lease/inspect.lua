-- Looking at the leases of any feature.
-- @needs lease/view lease/waiters

-- The leases of a field, and the length of its queue.
local function viewField(field, stored)
  local views, rest = decodeField(stored or '')
  for i, lease in ipairs(views) do views[i] = viewOf(lease) end
  return { field, views, anyAlive(decodeClients(rest), now) and call('ZLEXCOUNT', WAITERS, queueRange(field)) or 0 }
end

operations['lease.inspect'] = function(key)
  logged = false
  return 'found', 0, 0, viewField(key, read(leases, key))
end

-- One page of the lease hash. Payload: the cursor.
operations['lease.scan'] = function(_, _, params, cursor)
  logged = false
  local page, fields = call('HSCAN', LEASES, cursor, 'MATCH', params.match, 'COUNT', 500), {}
  for i = 1, #page[2], 2 do fields[#fields + 1] = viewField(page[2][i], page[2][i + 1]) end
  return 'found', 0, 0, { page[1], fields }
end

-- Renewals that concern the queue as well as a lease.
-- @needs delivery/takes
-- @includes lease/renew

-- A lease that is renewed by hand can get shorter, so `taken` has to hear of it. The key is the lease's field.
operations['delivery.renew'] = function(field, token, params, progress)
  local outcome, fence, attempt, deadline = operations['lease.renew'](field, token, params, progress)
  if deadline then
    local q = openQueue(params)
    if deadline < tonumber(call('ZSCORE', q.taken, token)) then watchTake(q, token, deadline) end
  end
  return outcome, fence, attempt, deadline
end

-- Renews whatever a take was granted, for a consumer that has not read the answer yet. Outcomes: renewed, lost.
operations['delivery.renew-take'] = function(_, token, params)
  logged = false
  return #extendTake(openQueue(params), token, params) > 0 and 'renewed' or 'lost'
end

-- Renewals that concern the queue as well as a lease.

-- A lease that is renewed by hand can get shorter, so `taken` has to hear of it. The key is the lease's field.
steps['delivery.renew'] = function(field, token, terms, progress)
  local outcome, fence, attempt, deadline = steps['lease.renew'](field, token, terms, progress)
  if deadline then
    local q = openQueue(terms)
    if deadline < tonumber(call('ZSCORE', q.taken, token)) then watchTake(q, token, deadline) end
  end
  return outcome, fence, attempt, deadline
end

-- Renews whatever a take was granted, for a consumer that has not read the answer yet. Outcomes: renewed, lost.
steps['delivery.renew-take'] = function(_, token, terms)
  logged = false
  return #extendTake(openQueue(terms), token, terms) > 0 and 'renewed' or 'lost'
end

-- @needs lease/lease

-- A lock's field can hold a thousand leases, which renew together. Such a field is decoded and encoded once a batch,
-- which is safe because no script has both this operation and those of locks. Any other field is written at once.
local sharedFields = {}

local function openField(key)
  local list, rest = decodeField(read(leases, key) or '')
  local field = { list = list, rest = rest, byToken = {} }
  for _, lease in ipairs(list) do field.byToken[lease.token] = lease end
  if #list > 1 then sharedFields[key] = field end
  return field
end

atEnd[#atEnd + 1] = function()
  for key, field in pairs(sharedFields) do
    if field.isChanged then leases.changes[key] = encodeField(field.list, field.rest) end
  end
end

-- Has the caller's lease end params.lease from now, or extends it by its length at the claim. A payload is its new
-- progress label. A caller with a link of its own becomes the run that the lease points to.
-- Outcomes, never logged: renewed (detail: the deadline), lost.
operations['lease.renew'] = function(key, token, params, progress)
  logged = false
  local field = sharedFields[key] or openField(key)
  local lease = field.byToken[token]
  if not (lease and owns(token, lease.token, lease.flags)) then return 'lost' end

  if params.lease then lease.deadline = now + params.lease else extend(lease, paramsOf(lease.params).lease) end
  lease.progress, field.isChanged = progress or lease.progress, true
  if params.link and params.link ~= paramsOf(lease.params).link then
    local claim = cjson.decode(lease.params)
    claim.who, claim.link = params.who, params.link
    lease.params = cjson.encode(claim)
  end
  if #field.list == 1 then leases.changes[key] = encodeLease(lease) .. field.rest end
  return 'renewed', lease.fence, lease.attempt, lease.deadline
end

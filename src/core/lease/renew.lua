-- A lock's field can hold a thousand leases, which renew together. Such a field is cut up and joined once a batch,
-- which is safe because no program has both this operation and those of locks. Any other field is written at once.
local shared = {}

local function openField(key)
  local stored, at, field = read(leases, key) or '', 1, { places = {} }
  while at <= #stored do
    local token, _, fence, _, _, _, _, _, next = unpacked(LEASE, stored, at)
    field[#field + 1] = string.sub(stored, at, next - 1)
    if fence > 0 then field.places[token] = #field end
    at = next
  end
  if #field > 1 then shared[key] = field end
  return field
end

atCommit[#atCommit + 1] = function()
  for key, field in pairs(shared) do
    if field.changed then write(leases, key, table.concat(field)) end
  end
end

-- Has the caller's lease end params.lease from now, or extends it by its length at the claim. A payload is its new
-- progress label. A caller with a link of its own becomes the run that the lease points to.
-- Outcomes, never logged: renewed (detail: the deadline), lost.
operations['lease.renew'] = function(key, token, params, progress)
  logged = false
  local field = shared[key] or openField(key)
  local place = field.places[token]
  local lease = place and decodeLease(field[place])
  if not (lease and owns(token, lease.token, lease.flags)) then return 'lost' end

  lease.deadline = params.lease and now + params.lease or math.max(lease.deadline, now + paramsOf(lease.params).lease)
  lease.progress = progress or lease.progress
  if params.link and params.link ~= paramsOf(lease.params).link then
    local claim = cjson.decode(lease.params)
    claim.who, claim.link = params.who, params.link
    lease.params = cjson.encode(claim)
  end
  field[place], field.changed = encodeLease(lease), true
  if #field == 1 then write(leases, key, field[1]) end
  return 'renewed', lease.fence, lease.attempt, lease.deadline
end

-- Leases as tables, for code that changes or judges them.
-- @needs lease/format

-- Returns a new packed lease and its fence. params.lease is its length.
local function grant(token, params, attempt, fingerprint, flags)
  local fence = nextFence()
  return packLease(token, now + params.lease, fence, attempt, flags or 0, params.text, fingerprint, ''), fence
end

local function owns(token, leaseToken, flags)
  return leaseToken == token and flags ~= SURRENDERED
end

local decodedParams = {}
local function paramsOf(text)
  local decoded = decodedParams[text]
  if not decoded then
    decoded = cjson.decode(text)
    decoded.text, decodedParams[text] = text, decoded
  end
  return decoded
end

-- Returns the lease that starts at `at` (default 1), and where it ends.
local function decodeLease(packed, at)
  local token, deadline, fence, attempt, flags, params, fingerprint, progress, nextAt = unpacked(LEASE, packed, at or 1)
  return {
    token = token, deadline = deadline, fence = fence, attempt = attempt, flags = flags,
    params = params, fingerprint = fingerprint, progress = progress,
  }, nextAt
end

local function encodeLease(lease)
  return packLease(lease.token, lease.deadline, lease.fence, lease.attempt, lease.flags, lease.params, lease.fingerprint,
    lease.progress)
end

-- The leases of a field, and what follows them: nothing, or a zero byte and a lock's waiting clients (waiters.lua).
local function decodeField(stored)
  local list, at = {}, 1
  while at <= #stored and string.byte(stored, at) ~= 0 do list[#list + 1], at = decodeLease(stored, at) end
  return list, string.sub(stored, at)
end

local function encodeField(list, rest)
  local parts = {}
  for i = 1, #list do parts[i] = encodeLease(list[i]) end
  parts[#parts + 1] = rest
  return table.concat(parts)
end

-- "running", or after its deadline "held" (a person decides) or "crashed" (free to take).
local function stateOf(lease)
  if lease.deadline > now then return 'running' end
  return (lease.flags == SURRENDERED or paramsOf(lease.params).hold) and 'held' or 'crashed'
end

-- For a claim that is repeated by its owner.
local function extend(lease, length)
  lease.deadline = math.max(lease.deadline, now + length)
  return lease
end

local function surrender(lease)
  lease.deadline, lease.flags = now, SURRENDERED
  return lease
end

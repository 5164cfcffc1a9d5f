-- Reading and making leases. lease-format.lua draws one.

-- Returns a new packed lease and its fence. params.lease is its length.
local function grant(token, params, attempt, fingerprint)
  local fence, text = nextFence(), params.text
  return pack(LEASE, token, now + params.lease, fence, attempt, 0, #text, text, #fingerprint, fingerprint, 0, ''), fence
end

-- Returns the lease that starts at `at` (default 1), and where the next one starts.
local function decodeLease(packed, at)
  local token, deadline, fence, attempt, flags, params, fingerprint, progress, next = unpacked(LEASE, packed, at or 1)
  return {
    token = token, deadline = deadline, fence = fence, attempt = attempt, flags = flags,
    params = params, fingerprint = fingerprint, progress = progress,
  }, next
end

local function encodeLease(lease)
  return pack(LEASE, lease.token, lease.deadline, lease.fence, lease.attempt, lease.flags,
    #lease.params, lease.params, #lease.fingerprint, lease.fingerprint, #lease.progress, lease.progress)
end

local function owns(token, leaseToken, flags)
  return leaseToken == token and flags ~= SURRENDERED
end

-- "running", or after its deadline "held" (a person decides) or "crashed" (free to take).
local function stateOf(lease)
  if lease.deadline > now then return 'running' end
  return (lease.flags == SURRENDERED or paramsOf(lease.params).hold) and 'held' or 'crashed'
end
